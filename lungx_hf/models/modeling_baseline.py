"""Any timm classifier, behind the same interface as the papers' models."""

from typing import Any

import timm
from torch import Tensor, nn

from .configuration_lungx import BaselineConfig
from .layers import LungHead
from .modeling_classifier import EVIDENCE_BIAS, Encoding, FilmClassifier


class BaselineForImageClassification(FilmClassifier):
    config_class = BaselineConfig

    def __init__(self, config: BaselineConfig) -> None:
        super().__init__(config)
        self.backbone = self._create_backbone(pretrained=False)
        self.last_features = nn.Identity()
        width = self.backbone.num_features
        self.evidence = nn.Conv2d(width, config.num_labels, 1) if config.evidence_head else None
        if self.evidence is not None:
            nn.init.constant_(self.evidence.get_parameter("bias"), EVIDENCE_BIAS)
        self.lungs = LungHead(width, -(-config.image_size // 32)) if config.lung_head else None
        self.post_init()

    def _create_backbone(self, pretrained: bool) -> Any:
        config = self.config
        options: dict[str, Any] = {"num_classes": config.num_labels, "drop_rate": config.dropout}
        if getattr(timm.get_pretrained_cfg(config.backbone), "fixed_input_size", False):
            # A transformer. Pooling its patch tokens gives them a gradient for Grad-CAM.
            options |= {"img_size": config.image_size, "global_pool": "avg"}
        return timm.create_model(config.backbone, pretrained, **options)

    def load_pretrained_parts(self) -> None:
        self.backbone.load_state_dict(self._create_backbone(pretrained=True).state_dict())

    def encode(self, pixel_values: Tensor) -> Encoding:
        features = self.last_features(self.backbone.forward_features(pixel_values))
        grid = self.cam_grid(features)
        encoding = Encoding(self.backbone.forward_head(features), grid.mean((2, 3)), [features])
        if self.evidence is not None:
            encoding.evidence_logits = self.evidence(grid)
        if self.lungs is not None:
            encoding.lung_logits = self.lungs(grid)
        return encoding

    def finding_layers(self) -> list[nn.Module]:
        return [self.backbone.get_classifier(), *filter(None, [self.evidence])]

    def cam_layer(self) -> nn.Module:
        return self.last_features

    def cam_grid(self, features: Tensor) -> Tensor:
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            return features.permute(0, 3, 1, 2)
        return super().cam_grid(features)
