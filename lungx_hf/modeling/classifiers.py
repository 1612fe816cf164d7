"""The classifier for each `model_type`."""

from .modeling_baseline import BaselineForImageClassification
from .modeling_lungx import LungXForImageClassification
from .modeling_qcsa import QCSAForImageClassification

CLASSIFIERS = {
    model.config_class.model_type: model
    for model in (
        LungXForImageClassification,
        QCSAForImageClassification,
        BaselineForImageClassification,
    )
}
