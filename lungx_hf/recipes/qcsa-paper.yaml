# QCSA as its paper gives it, on Kermany. "ours" marks a value that the paper lacks.
# It pools the official splits, so its weights must never be scored on the official test films.
architecture: qcsa
findings: [PNEUMONIA]
model:
  image_size: 128  # ours
  standardize: false  # Scaled to 0..1. The enhancement is ours: a stretch of the contrast.
  stem_width: 16  # ours
  widths: [32, 64, 128, 256]  # ours
split_by_film: [5136, 700]
validation_fraction: 0.1  # ours: taken from the 5,136, so that the 700 choose nothing
epochs: 40
select_by: loss
patience: 10  # ours
batch_size: 32  # ours
schedule: constant
learning_rate: 1.0e-3
weight_decay: 0
clip_norm: null
focal_weight: 0
evidence_weight: 0
target_sensitivity: null
augmentation:  # ours
  area: [0.75, 1.05]
  proportions: 1.15
  degrees: 10
  brightness: 0.1
  contrast: 0.1
  gamma: 1
  sharpness: 0
  local_contrast: 0
  noise: 0
  erasing: 0
