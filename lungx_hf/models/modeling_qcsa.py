"""QCSA: a quaternion residual network with channel and spatial attention."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_lungx import QCSAConfig
from .layers import ChannelAttention, LungHead, SpatialAttention
from .modeling_classifier import EVIDENCE_BIAS, Encoding, FilmClassifier
from .quaternion import QuaternionConv2d, QuaternionRotation2d, to_quaternion


def _normed_conv(
    config: QCSAConfig, inputs: int, outputs: int, kernel: int, stride: int
) -> nn.Module:
    conv = QuaternionRotation2d if config.rotation else QuaternionConv2d
    return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs))


class QuaternionBlock(nn.Module):
    """A residual block that halves the map, with attention on its residual branch."""

    def __init__(self, config: QCSAConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = _normed_conv(config, inputs, outputs, 3, 2)
        self.second = _normed_conv(config, outputs, outputs, 3, 1)
        self.shortcut = _normed_conv(config, inputs, outputs, 1, 2)
        # One gate for a quaternion's four parts scales it and leaves its direction.
        self.channel = ChannelAttention(outputs, 4) if config.channel_attention else nn.Identity()
        self.spatial = SpatialAttention() if config.spatial_attention else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        residual, gate = self.channel(self.second(self.first(features).relu_())), None
        if self.spatial is not None:
            residual, gate = self.spatial(residual)
        return (residual + self.shortcut(features)).relu_(), gate


class QCSAForImageClassification(FilmClassifier):
    config_class = QCSAConfig

    def __init__(self, config: QCSAConfig) -> None:
        super().__init__(config)
        widths = [config.stem_width, *config.widths]
        self.stem = _normed_conv(config, 4, config.stem_width, 3, 2)
        self.blocks = nn.ModuleList(QuaternionBlock(config, *pair) for pair in pairwise(widths))
        self.last_features = nn.Identity()
        self.head = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(widths[-1], config.num_labels)
        )
        # The evidence map reads the last two blocks, at the finer one's resolution.
        self.evidence = nn.ModuleList(
            nn.Conv2d(width, config.num_labels, 1) for width in widths[-2:] if config.evidence_head
        )
        for reader in self.evidence:
            nn.init.constant_(reader.get_parameter("bias"), EVIDENCE_BIAS / 2)
        cells = -(-config.image_size // 2 ** (len(widths) - 1))
        self.lungs = LungHead(sum(widths[-2:]), cells) if config.lung_head else None
        self.post_init()

    def finding_layers(self) -> list[nn.Module]:
        return [self.head[-1], *self.evidence]

    def cam_layer(self) -> nn.Module:
        return self.last_features

    def encode(self, pixel_values: Tensor) -> Encoding:
        states, gates = [self.stem(to_quaternion(pixel_values)).relu_()], []
        for block in self.blocks:
            features, gate = block(states[-1])
            states.append(features)
            gates += [] if gate is None else [gate]
        pooled = self.last_features(states[-1]).mean((2, 3))
        encoding, (fine, coarse) = (
            Encoding(self.head(pooled), pooled, states, gates=gates),
            states[-2:],
        )
        if self.evidence:
            encoding.evidence_logits = self.evidence[0](fine) + _like(
                fine, self.evidence[1](coarse)
            )
        if self.lungs is not None:
            encoding.lung_logits = self.lungs(torch.cat([fine, _like(fine, coarse)], dim=1))
        return encoding


def _like(fine: Tensor, coarse: Tensor) -> Tensor:
    return functional.interpolate(coarse, size=fine.shape[-2:], mode="bilinear")
