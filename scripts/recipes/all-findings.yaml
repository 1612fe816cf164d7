# The first stage of the shipped lungx-mini. The teacher keeps it good at pneumonia.
extends: lungx-mini
teacher: runs/pneumonia  # Trained with the recipe `pneumonia`, on Kermany and RSNA.
save_every: 50
