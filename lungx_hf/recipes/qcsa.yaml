# The shipped QCSA checkpoint: the paper's network, trained from scratch as lungx-mini is.
extends: lungx-mini
architecture: qcsa
model:
  image_size: 224
  stem_width: 16
  widths: [32, 64, 192, 384]
# Few, long epochs: validation swings until the rate has fallen, and would stop the run early.
epochs: 4
films_per_epoch: 33000
learning_rate: 2.0e-3
evidence_weight: 1.0
