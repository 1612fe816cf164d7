# The LungX paper's DenseNet-121 baseline.
extends: efficientnet-b0
model:
  backbone: densenet121.ra_in1k
