# A plain timm classifier under the same training as LungX, for the like-for-like comparison.
extends: pneumonia
architecture: baseline
model:
  image_size: 224
evidence_weight: 0
