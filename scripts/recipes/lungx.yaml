# The second stage of the shipped lungx: gates that attend, and what lungx-mini knows of pneumonia.
extends: lungx
start_from: runs/lungx-first
model: {}
teacher: lungx-mini
gate_weight: 0.3
gate_rate: 8
keep_lungs: false
freeze_to_stride: 32
epochs: 1
films_per_epoch: 6720
batch_size: 16
optimizer: adamw  # Muon is slow on a CPU for so large a transformer.
learning_rate: 4.0e-4
transformer_rate: 0.15
warmup: 0.08
target_sensitivity: 0.95
augmentation: {tilt: 0.06, photos: 0.2}
