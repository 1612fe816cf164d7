# The shipped full-size checkpoint: the paper's architecture, for pneumonia alone.
extends: pneumonia
model:
  image_size: 300
  backbone: efficientnet_b3.ra2_in1k
  transformer: deit_small_patch16_224.fb_in1k
  fusion_width: 256
  patch_size: 4
  hidden_size: 384
  num_heads: 6
  depth: 12
  head_width: 256
epochs: 4
films_per_epoch: 6720
learning_rate: 1.0e-3
transformer_rate: 0.2
