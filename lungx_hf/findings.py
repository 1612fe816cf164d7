"""The names of findings. A finding is anything that a film may show, named in capitals."""

from collections.abc import Mapping
from typing import Any

DEFAULT_FINDING = "PNEUMONIA"  # What a new config reports, and what a bare 1 or 0 speaks of.
ABNORMAL = "ABNORMAL"
# These lie in the middle of the chest, or anywhere, so a lung's side and zone say nothing of them.
OUTSIDE_THE_LUNGS = {"CARDIOMEGALY", "ENLARGED_CARDIOMEDIASTINUM", "HERNIA", "SUPPORT_DEVICES"}
SNOMED_CODES = {
    DEFAULT_FINDING: ("233604007", "Pneumonia"),
    "EFFUSION": ("60046008", "Pleural effusion"),
    "CARDIOMEGALY": ("8186001", "Cardiomegaly"),
    "ATELECTASIS": ("46621007", "Atelectasis"),
    "PNEUMOTHORAX": ("36118008", "Pneumothorax"),
    "MASS": ("309529002", "Lung mass"),
    "TUBERCULOSIS": ("56717001", "Tuberculosis"),
    ABNORMAL: ("168734001", "Standard chest X-ray abnormal"),
}
MULTI_LABEL = "multi_label_classification"
_ABSENT = "NO_"


def label_of(finding: str, present: bool) -> str:
    return finding if present else _ABSENT + finding


def parse_label(label: str) -> tuple[str, bool]:
    """The reverse of `label_of`."""
    return label.removeprefix(_ABSENT), not label.startswith(_ABSENT)


def in_words(finding: str) -> str:
    return "an abnormality" if finding == ABNORMAL else finding.lower().replace("_", " ")


def findings_of(config: Mapping[str, Any]) -> list[str]:
    """A checkpoint's findings in the order of its logits. The first is the main one."""
    return [config["id2label"][key] for key in sorted(config["id2label"], key=int)]


def are_exclusive(config: Mapping[str, Any]) -> bool:
    """Whether the outputs are classes under one softmax, as after a new `num_labels`."""
    return len(config["id2label"]) > 1 and config.get("problem_type") != MULTI_LABEL
