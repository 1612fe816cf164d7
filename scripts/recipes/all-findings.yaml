# The first stage of the shipped lungx-mini. The teacher keeps it good at pneumonia.
extends: lungx-mini
teacher: runs/pneumonia  # Trained with the recipe `pneumonia`, on Kermany and RSNA.
# The package's rules, without the one that the last stage brings in.
implications:
  - source: rsna
    finding: Normal
    absent: &others
      [EFFUSION, CARDIOMEGALY, ATELECTASIS, PNEUMOTHORAX, MASS, INFILTRATION, NODULE,
       CONSOLIDATION, EDEMA, EMPHYSEMA, FIBROSIS, PLEURAL_THICKENING, HERNIA]
  - {source: kermany, finding: Normal, absent: *others}
  - {source: rsna, finding: No Lung Opacity / Not Normal, present: [ABNORMAL]}
  - {source: nih, unknown: [PNEUMONIA]}
  - {source: nih, label: NO_ABNORMAL, unknown: [ABNORMAL]}
