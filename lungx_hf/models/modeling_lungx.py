"""LungX (arXiv:2511.18425): EfficientNet, CBAM at three scales, fusion and DeiT blocks."""

from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn import functional

from ..errors import LungXError
from .configuration_lungx import LungXConfig
from .layers import CBAM, LungHead, TransformerBlock
from .modeling_classifier import EVIDENCE_BIAS, Encoding, FilmClassifier


class Encoder(nn.Module):
    """DeiT without its patch embedding and head, under timm's weight names."""

    def __init__(self, config: LungXConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.cls_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + config.grid_size**2, width))
        self.blocks = nn.ModuleList(
            TransformerBlock(width, config.num_heads) for _ in range(config.depth)
        )
        self.before_last = nn.Identity()  # For Grad-CAM to hook.

    def forward(self, patches: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        class_token = self.cls_token.expand(patches.shape[0], -1, -1)
        states, attentions = [torch.cat([class_token, patches], dim=1) + self.pos_embed], []
        for block in self.blocks:
            last = block is self.blocks[-1]
            tokens, attention = block(self.before_last(states[-1]) if last else states[-1])
            states.append(tokens)
            attentions.append(attention)
        return states, attentions


class LungXForImageClassification(FilmClassifier):
    config_class = LungXConfig

    def __init__(self, config: LungXConfig) -> None:
        super().__init__(config)
        self.backbone = self._create_backbone(pretrained=False)
        channels = self.backbone.feature_info.channels()
        self.cbams = nn.ModuleList(CBAM(count) for count in channels if config.cbam)
        self.projections = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(count, config.fusion_width, 1, bias=False),
                nn.BatchNorm2d(config.fusion_width),
            )
            for count in channels
        )
        width = config.hidden_size
        self.patch_embedding = nn.Conv2d(
            config.fusion_width, width, config.patch_size, config.patch_size
        )
        self.encoder = Encoder(config) if config.depth else None
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.head = nn.Sequential(
            nn.Linear(width, config.head_width),
            nn.BatchNorm1d(config.head_width),
            nn.GELU(),
            nn.Dropout(config.dropout),
            nn.Linear(config.head_width, config.num_labels),
        )
        self.evidence = nn.Linear(width, config.num_labels) if config.evidence_head else None
        if self.evidence is not None:
            nn.init.constant_(self.evidence.bias, EVIDENCE_BIAS)
        self.lungs = LungHead(width, config.grid_size) if config.lung_head else None
        self.post_init()

    def _create_backbone(self, pretrained: bool) -> Any:
        stages = (-3, -2, -1) if self.config.fusion else (-1,)
        return timm.create_model(
            self.config.backbone, pretrained, features_only=True, out_indices=stages
        )

    def load_pretrained_parts(self) -> None:
        config = self.config
        self.backbone.load_state_dict(self._create_backbone(pretrained=True).state_dict())
        if self.encoder is None:
            return
        deit = timm.create_model(config.transformer, pretrained=True)
        width, heads, depth = deit.embed_dim, deit.blocks[0].attn.num_heads, len(deit.blocks)
        if (width, heads) != (config.hidden_size, config.num_heads) or depth < config.depth:
            raise LungXError(
                f"{config.transformer} needs hidden_size {width}, num_heads {heads} "
                f"and a depth of at most {depth}"
            )
        weights = deit.state_dict()
        weights["pos_embed"] = resample_abs_pos_embed(deit.pos_embed, [config.grid_size] * 2)
        self.encoder.load_state_dict({name: weights[name] for name in self.encoder.state_dict()})
        self.norm.load_state_dict(deit.norm.state_dict())

    def finding_layers(self) -> list[nn.Module]:
        return [self.head[-1], *filter(None, [self.evidence])]

    def cam_layer(self) -> nn.Module:
        """Before the last attention, as after it the patch tokens have no gradient.

        On validation films this points into boxes far more often than any backbone stage.
        """
        if self.encoder is None:
            return self.patch_embedding
        if self.config.mixes_maps:  # A score from the maps mostly passes that attention by.
            return self.encoder.before_last
        return self.encoder.blocks[-1].get_submodule("norm1")

    def encode(self, pixel_values: Tensor) -> Encoding:
        stages, gates = self.backbone(pixel_values), []
        for scale, cbam in enumerate(self.cbams):
            stages[scale], gate = cbam(stages[scale])
            gates.append(gate)

        grid = self.config.grid_size
        side = grid * self.config.patch_size
        fused, *others = (
            _resize(project(stage), side)
            for project, stage in zip(self.projections, stages, strict=True)
        )
        patches = self.patch_embedding(sum(others, fused)).flatten(2).transpose(1, 2)

        if self.encoder is None:
            states, attentions = [patches], []
            patches = self.norm(patches)
            summary = patches.mean(1)
        else:
            states, attentions = self.encoder(patches)
            tokens = self.norm(states[-1])
            summary, patches = tokens[:, 0], tokens[:, 1:]
        encoding = Encoding(self.head(summary), summary, states, attentions=attentions, gates=gates)
        if self.evidence is not None:
            encoding.evidence_logits = _as_grid(self.evidence(patches), grid)
        if self.lungs is not None:
            encoding.lung_logits = self.lungs(_as_grid(patches, grid))
        return encoding


def _as_grid(tokens: Tensor, side: int) -> Tensor:
    return tokens.transpose(1, 2).unflatten(2, (side, side))


def _resize(features: Tensor, side: int) -> Tensor:
    if features.shape[-1] == side:
        return features
    return functional.interpolate(features, size=(side, side), mode="bilinear")
