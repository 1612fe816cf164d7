# The default model: seven findings and the lungs, from Kermany, RSNA and NIH.
extends: pneumonia
finding_order: [PNEUMONIA, EFFUSION, CARDIOMEGALY, ATELECTASIS, PNEUMOTHORAX, MASS, ABNORMAL]
helper_findings:
  [INFILTRATION, NODULE, CONSOLIDATION, EDEMA, EMPHYSEMA, FIBROSIS, PLEURAL_THICKENING, HERNIA]
derived_findings:
  ABNORMAL:
    [PNEUMONIA, EFFUSION, CARDIOMEGALY, ATELECTASIS, PNEUMOTHORAX, MASS, INFILTRATION, NODULE,
     CONSOLIDATION, EDEMA, EMPHYSEMA, FIBROSIS, PLEURAL_THICKENING, HERNIA]
implications:
  - source: rsna
    finding: Normal
    absent: &others
      [EFFUSION, CARDIOMEGALY, ATELECTASIS, PNEUMOTHORAX, MASS, INFILTRATION, NODULE,
       CONSOLIDATION, EDEMA, EMPHYSEMA, FIBROSIS, PLEURAL_THICKENING, HERNIA]
  - {source: kermany, finding: Normal, absent: *others}
  # It is rare in children's pneumonia. With no such label, any sick child's film is flagged for it.
  - {source: kermany, absent: [PNEUMOTHORAX]}
  - {source: rsna, finding: No Lung Opacity / Not Normal, present: [ABNORMAL]}
  # Many NIH films show an opacity, or something else, that their report does not name.
  - {source: nih, unknown: [PNEUMONIA]}
  - {source: nih, label: NO_ABNORMAL, unknown: [ABNORMAL]}
epochs: 5
films_per_epoch: 12800
other_findings_weight: 0.3
lung_weight: 2
gate_weight: 0.1
augmentation:
  area: [0.55, 1.15]  # The lung bases and the heart must stay in.
  tilt: 0.06
  photos: 0.2
emphasis:
  - {source: nih, weight: 0.8}
  - {source: nih, label: ABNORMAL, weight: 2.6}
  - {label: PNEUMOTHORAX, weight: 2}
  - {label: MASS, weight: 1.6}
  - {source: effusion, weight: 0.25}
  - {source: rsna, label: ABNORMAL, weight: 1.9}
  - {finding: No Lung Opacity / Not Normal, weight: 1.6}
  # Children's pneumonia is easier than adults'. These let one threshold suit both.
  - {source: kermany, label: PNEUMONIA, weight: 0.7}
  - {source: rsna, offset: 1.2}
  - {source: kermany, map_offset: -1.2}
# On validation films, a map's strongest cells rank better than the logit alone.
scores:
  PNEUMONIA: {PNEUMONIA: 1, ABNORMAL: 0.5}
  EFFUSION: {EFFUSION: 1, LOGIT: 0.5}
  CARDIOMEGALY: {CARDIOMEGALY: 1, LOGIT: 0.5}
  ATELECTASIS: {ATELECTASIS: 1, LOGIT: 0.5}
  PNEUMOTHORAX: {PNEUMOTHORAX: 1, LOGIT: 0.5}
  MASS: {MASS: 1, LOGIT: 0.5}
target_sensitivity: 0.94
false_alarms: {source: rsna, finding: Normal, share: 0.15}
