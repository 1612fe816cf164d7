# Adapt a shipped checkpoint to your own films. --start-from takes any checkpoint.
start_from: lungx-mini
freeze_to_stride: 4
epochs: 8
patience: 3
batch_size: 16
learning_rate: 2.0e-4
backbone_rate: 0.5
validation_fraction: 0.2
