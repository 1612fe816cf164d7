"""Importing this registers every LungX class with the Auto classes of `transformers`."""

from typing import Any

from transformers import AutoConfig, AutoImageProcessor, AutoModelForImageClassification

from .modeling.classifiers import CLASSIFIERS
from .modeling.configuration_lungx import BaselineConfig, LungXConfig, QCSAConfig
from .modeling.image_processing_lungx import LungXImageProcessor
from .modeling.modeling_baseline import BaselineForImageClassification
from .modeling.modeling_classifier import PneumoniaClassifier
from .modeling.modeling_lungx import LungXForImageClassification
from .modeling.modeling_qcsa import QCSAForImageClassification
from .modeling.pipeline_lungx import LungXPipeline

__all__ = [
    "BaselineConfig",
    "BaselineForImageClassification",
    "LungXConfig",
    "LungXForImageClassification",
    "LungXImageProcessor",
    "LungXPipeline",
    "QCSAConfig",
    "QCSAForImageClassification",
]

for _model_type, _model in CLASSIFIERS.items():
    AutoConfig.register(_model_type, _model.config_class)
    AutoModelForImageClassification.register(_model.config_class, _model)
    AutoImageProcessor.register(
        _model.config_class,
        image_processor_classes=dict.fromkeys(("pil", "torchvision"), LungXImageProcessor),
    )


def _publish(*args: Any, **options: Any) -> Any:
    from .hub.model_repo import push_model

    return push_model(*args, **options)


PneumoniaClassifier.publisher = staticmethod(_publish)
