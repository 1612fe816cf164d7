# A plain timm classifier under lungx-mini's training, for the like-for-like comparison.
extends: lungx-mini
architecture: baseline
model:
  image_size: 224
evidence_weight: 0
