# Adapt a shipped checkpoint to your own films. --start-from takes any checkpoint.
start_from: lungx-mini
freeze_to_stride: 32  # The whole backbone: few films cannot better it, and the other findings need it.
folds: auto
epochs: 5
patience: 3
batch_size: 16
learning_rate: 2.0e-4
validation_fraction: 0.2
