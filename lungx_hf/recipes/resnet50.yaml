# The LungX paper's ResNet-50 baseline.
extends: efficientnet-b0
model:
  backbone: resnet50.a1_in1k
