# The shipped QCSA checkpoint: the paper's network, trained from scratch.
extends: pneumonia
architecture: qcsa
model:
  image_size: 224
  crop_fraction: 0.9
  stem_width: 16
  widths: [32, 64, 192, 384]
epochs: 7
films_per_epoch: 38400
learning_rate: 4.0e-3
target_sensitivity: 0.94  # More would flag a fifth of the normal adults on validation.
emphasis:  # With no offset: this small network's scores follow the weights alone.
  - {finding: No Lung Opacity / Not Normal, weight: 2}
  - {source: rsna, label: PNEUMONIA, weight: 1.6}
  - {source: kermany, label: PNEUMONIA, weight: 0.5}
