"""The parts of a network that a run leaves as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from ..errors import LungXError
from ..models.modeling_base import FilmNetwork
from .recipe import Recipe


def freeze(model: FilmNetwork, recipe: Recipe) -> list[nn.Module]:
    """Freeze what the recipe leaves alone. Returns the layers that must stay in eval mode."""
    if recipe.train_only:
        return _freeze_all_but(model, recipe.train_only)
    return _freeze_backbone(model, recipe.freeze_to_stride)


def _freeze_all_but(model: Any, findings: list[str]) -> list[nn.Module]:
    """Only these findings' rows of the last layers learn."""
    if unknown := [name for name in findings if name not in model.findings]:
        raise LungXError(
            f"train_only names {unknown[0]}: expected any of {', '.join(model.findings)}"
        )
    others = [name not in findings for name in model.findings]

    def without_others(gradient: torch.Tensor) -> torch.Tensor:
        gradient = gradient.clone()
        gradient[others] = 0
        return gradient

    model.requires_grad_(False)
    for layer in model.finding_layers():
        for parameter in layer.parameters():
            parameter.requires_grad_().register_hook(without_others)
    return list(model.modules())


def _freeze_backbone(model: FilmNetwork, stride: int) -> list[nn.Module]:
    backbone: Any = getattr(model, "backbone", None)
    stages = getattr(backbone, "feature_info", [])
    early = [s["module"] for s in getattr(stages, "info", stages) if s["reduction"] <= stride]
    if not early:
        return []
    # timm's feature extractors flatten `a.b` into `a_b`.
    named = [(name.replace(".", "_") + "_", module) for name, module in backbone.named_modules()]
    prefix = early[-1].replace(".", "_") + "_"
    last = max(index for index, (name, _) in enumerate(named) if name.startswith(prefix))
    frozen = [module for _, module in named[: last + 1] if list(module.parameters(recurse=False))]
    for module in frozen:
        for parameter in module.parameters(recurse=False):
            parameter.requires_grad_(False)
    return frozen


@contextmanager
def sharing_frozen_backbone(child: Any, parent: Any) -> Iterator[None]:
    """The parent, which sees each batch just after its child, takes the child's features."""
    backbone = getattr(child, "backbone", None)
    if backbone is None or any(weight.requires_grad for weight in backbone.parameters()):
        yield
        return
    stages: list[torch.Tensor] = []

    def remember(_module: nn.Module, _inputs: Any, output: list[torch.Tensor]) -> None:
        stages[:] = output

    parent.backbone.forward = lambda _: list(stages)
    try:
        with backbone.register_forward_hook(remember):
            yield
    finally:
        del parent.backbone.forward
