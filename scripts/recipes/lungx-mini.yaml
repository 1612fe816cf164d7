# The last stage of the shipped lungx-mini: children's pneumonia is no sign of a pneumothorax.
extends: lungx-mini
start_from: runs/one-threshold
model: {}
train_only: [PNEUMOTHORAX]
epochs: 1
films_per_epoch: 6400
optimizer: adamw
learning_rate: 5.0e-3
target_sensitivity: 0.95
