# LungX as its paper (arXiv:2511.18425) gives it. "ours" marks a value that the paper lacks.
architecture: lungx
findings: [PNEUMONIA]
model:
  image_size: 300
  crop_fraction: 0.9375  # ours: validation is resized to 320 and cropped at the centre
  backbone: efficientnet_b3.ra2_in1k
  transformer: deit_small_patch16_224.fb_in1k
  fusion_width: 256  # ours
  patch_size: 4
  head_width: 256  # ours
  dropout: 0.2  # ours
counts:
  rsna: {PNEUMONIA: 6000, NO_PNEUMONIA: 10000}
  chexpert: {PNEUMONIA: 4000, NO_PNEUMONIA: 0}
validation_fraction: 0.1  # ours
balanced_validation: true
balance_sources: false
epochs: 25
patience: 7
select_by: auc
batch_size: 16  # ours
schedule: one-cycle
learning_rate: 2.0e-4  # ours
transformer_rate: 1.0
weight_decay: 0.05  # ours
clip_norm: 1.0  # ours
focal_weight: 0.5  # ours
focal_gamma: 2.0  # ours
evidence_weight: 0
target_sensitivity: null
augmentation:  # The kinds are the paper's, and the amounts ours.
  area: [0.7, 1.0]
  proportions: 1.33
  degrees: 10
  horizontal_flip: 0.5
  vertical_flip: 0.5
  brightness: 0.2
  contrast: 0.2
  erasing: 0.25
  gamma: 1
  sharpness: 0
  local_contrast: 0
  noise: 0
