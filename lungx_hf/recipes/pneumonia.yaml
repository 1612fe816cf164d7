# The paper's architecture at a sixth of its size, for pneumonia alone, on Kermany and RSNA.
architecture: lungx
model:
  image_size: 224
  crop_fraction: 0.9  # About the average crop of training.
  backbone: efficientnet_b0.ra_in1k
  transformer: deit_tiny_patch16_224.fb_in1k
  fusion_width: 96
  patch_size: 2
  hidden_size: 192
  num_heads: 3
  depth: 3
  head_width: 128
freeze_to_stride: 4
epochs: 8
films_per_epoch: 6000
batch_size: 32
optimizer: muon
learning_rate: 1.5e-3
weight_averaging: 0.15
backbone_rate: 0.6
evidence_weight: 2.0
target_sensitivity: 0.96
augmentation:
  area: [0.45, 1.15]
  proportions: 1.5  # Kermany's proportions give its label away.
emphasis:
  - {finding: No Lung Opacity / Not Normal, weight: 2}
  # Children's pneumonia is easier than adults'. These let one threshold suit both.
  - {source: rsna, label: PNEUMONIA, weight: 1.6}
  - {source: kermany, label: PNEUMONIA, weight: 0.5}
  - {source: rsna, offset: 1.2}
