# The shipped QCSA checkpoint: the paper's network, trained from scratch as lungx-mini is.
extends: lungx-mini
architecture: qcsa
model:
  image_size: 224
  stem_width: 16
  widths: [32, 64, 192, 384]
epochs: 18
films_per_epoch: 8000
learning_rate: 2.0e-3
evidence_weight: 1.0
