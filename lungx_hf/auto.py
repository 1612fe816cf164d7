"""Importing this registers every LungX class with the Auto classes of `transformers`."""

from transformers import AutoConfig, AutoImageProcessor, AutoModelForImageClassification

from .checkpoints.architectures import CLASSIFIER_TYPES
from .models.configuration_lungx import BaselineConfig, LungXConfig, QCSAConfig
from .models.image_processing_lungx import LungXImageProcessor
from .models.loading import model_class
from .models.modeling_baseline import BaselineForImageClassification
from .models.modeling_lungx import LungXForImageClassification
from .models.modeling_qcsa import QCSAForImageClassification
from .models.pipeline_lungx import LungXPipeline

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

for _model_type in CLASSIFIER_TYPES:
    _model = model_class(_model_type)
    AutoConfig.register(_model_type, _model.config_class)
    AutoModelForImageClassification.register(_model.config_class, _model)
    AutoImageProcessor.register(
        _model.config_class,
        image_processor_classes=dict.fromkeys(("pil", "torchvision"), LungXImageProcessor),
    )
