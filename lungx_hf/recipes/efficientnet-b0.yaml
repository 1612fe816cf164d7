# The LungX paper's EfficientNet-B0 baseline: 20 epochs on 12,000 balanced RSNA films.
extends: lungx-paper
architecture: baseline
model:
  backbone: efficientnet_b0.ra_in1k
  image_size: 300
  crop_fraction: 0.9375
counts:
  rsna: {PNEUMONIA: 6000, NO_PNEUMONIA: 6000}
  chexpert: {PNEUMONIA: 0}
epochs: 20
