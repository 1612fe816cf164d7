# The film check. Give it chest films with --data, and what to refuse with --other-pictures.
architecture: film-check
model:
  # Refuse unless one pose is 90% likely. A stricter check turns away more upper halves of a chest,
  # but whole films too.
  refusal_threshold: 0.1
film_check: false
epochs: 3
films_per_epoch: 32000
weight_averaging: 0.15
batch_size: 32
learning_rate: 6.0e-4
select_by: loss
emphasis:
  - {label: PNEUMONIA, weight: 2.5}  # Here this label marks the frontal chest films.
  - {source: ct_chest, weight: 3}  # These look most like a film.
augmentation:
  area: [0.5, 1.7]
  proportions: 1.5
  degrees: 18
  gamma: 2.2
  contrast: 0.5
  noise: 0.04
  local_contrast: 1.2
  erasing: 0.4
  tilt: 0.08
  photos: 0.25
