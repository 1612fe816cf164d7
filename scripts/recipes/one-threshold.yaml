# The second stage of the shipped lungx-mini, which lets one threshold suit children and adults.
extends: all-findings.yaml
teacher: null
start_from: runs/all-findings
model: {}
freeze_to_stride: 32
epochs: 1
learning_rate: 4.0e-4
emphasis:
  - {source: nih, weight: 0.8}
  - {source: nih, label: ABNORMAL, weight: 2.6}
  - {label: PNEUMOTHORAX, weight: 2}
  - {label: MASS, weight: 1.6}
  - {source: effusion, weight: 0.25}
  - {source: rsna, label: ABNORMAL, weight: 1.9}
  - {finding: No Lung Opacity / Not Normal, weight: 1.6}
  - {source: kermany, label: PNEUMONIA, weight: 0.7}
  - {source: rsna, offset: 1.2}
  - {source: kermany, offset: -2.8, map_offset: -1.2}
target_sensitivity: 0.95
