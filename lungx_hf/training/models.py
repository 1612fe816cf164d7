"""Building a recipe's model and its optimiser."""

from collections.abc import Sequence
from inspect import get_annotations
from typing import Any

import timm
import torch
from pydantic import TypeAdapter, ValidationError
from timm.optim import Muon
from torch import nn
from torch.optim import lr_scheduler
from transformers import PreTrainedConfig

from ..checkpoints.architectures import ARCHITECTURES, FILM_CHECK
from ..checkpoints.locating import checkpoint
from ..checkpoints.records import classifier_config
from ..errors import LungXError
from ..films.preprocessing import Preprocessing
from ..models.heads import with_findings
from ..models.layers import gate_parameters
from ..models.loading import load_classifier, model_class
from ..models.modeling_base import FilmNetwork
from .recipe import Recipe, unknown_field

_SET_BY_TRAINING = (
    "evidence_head", "evidence_taught", "lung_head", "explanations", "operating_point",
    "derived_findings", "implications", "id2label", "problem_type", "mixes_maps", "gates_taught",
    "weak_explanations", "unlocated_findings",
)  # fmt: skip


def build_model(recipe: Recipe, findings: Sequence[str] = (), lungs: bool = False) -> FilmNetwork:
    """A network that reports `findings` first, and outlines the lungs if they are to be taught."""
    torch.manual_seed(recipe.seed)
    config = configure_model(recipe, findings, lungs)
    if recipe.start_from:
        parent = load_classifier(checkpoint(recipe.start_from))
        kept = [name for name in parent.findings if name not in findings]
        child = with_findings(parent, [*findings, *kept], **_changes(recipe, config, lungs))
        child.config.unlocated_findings = [n for n in config.unlocated_findings or () if n in kept]
        return child
    try:
        model = model_class(config.model_type).for_training(config)
        with torch.no_grad():
            model.eval()(torch.zeros(1, 3, model.config.image_size, model.config.image_size))
    except (ArithmeticError, AssertionError, OSError, RuntimeError, ValueError) as error:
        raise LungXError(f"the recipe's model {recipe.model} cannot be built: {error}") from error
    return model


def configure_model(recipe: Recipe, findings: Sequence[str] = (), lungs: bool = False) -> Any:
    """The new network's config, or the parent's."""
    if recipe.start_from:
        if recipe.model:
            raise LungXError("a recipe with start_from takes its model from there: remove `model`")
        stored = classifier_config(checkpoint(recipe.start_from))
        return model_class(stored["model_type"]).config_class.from_dict(stored)
    config_class = model_class(ARCHITECTURES[recipe.architecture].model_type).config_class
    settings = _check_settings(config_class, recipe.model)
    if recipe.architecture != FILM_CHECK:
        settings |= recipe.stored() | {"id2label": dict(enumerate(findings)) or None}
        settings["evidence_head"] = recipe.evidence_weight > 0
        settings |= _taught_by_masks(recipe, lungs)
    return config_class(**settings)


def _changes(recipe: Recipe, parent: Any, lungs: bool) -> dict[str, Any]:
    """A fine-tune keeps its parent's rules for labels, unless it has some of its own."""
    taught = {"evidence_taught": recipe.evidence_weight > 0} | _taught_by_masks(recipe, lungs)
    return recipe.stored() | {name: now or getattr(parent, name) for name, now in taught.items()}


def _taught_by_masks(recipe: Recipe, lungs: bool) -> dict[str, bool]:
    outline = lungs and recipe.lung_weight > 0
    return {"lung_head": outline, "gates_taught": outline and recipe.gate_weight > 0}


def model_from_config(config: dict[str, Any]) -> FilmNetwork:
    """A network for stored weights. Nothing is downloaded."""
    network = model_class(config["model_type"])
    return network(network.config_class.from_dict(config))


def model_input(squares: torch.Tensor, preprocessing: Preprocessing) -> torch.Tensor:
    pixels = preprocessing.normalize(squares).expand(-1, 3, -1, -1)
    return pixels.contiguous(memory_format=torch.channels_last)


def _check_settings(config_class: Any, settings: dict[str, Any]) -> dict[str, Any]:
    types = {
        name: kind
        for owner in reversed(config_class.__mro__[: config_class.__mro__.index(PreTrainedConfig)])
        for name, kind in get_annotations(owner).items()
        if name not in _SET_BY_TRAINING
    }
    checked = {}
    for name, value in settings.items():
        if name not in types:
            raise LungXError(unknown_field(f"model.{name}", list(types)))
        try:
            checked[name] = TypeAdapter(types[name]).validate_python(value)
        except ValidationError as error:
            raise LungXError(f"model.{name} is {value!r}: {error.errors()[0]['msg']}") from None
        if name in ("backbone", "transformer") and not timm.is_model(value):
            raise LungXError(f"model.{name} is {value!r}: expected the name of a timm model")
    if not 0 < checked.get("crop_fraction", 1) <= 1:
        raise LungXError(f"model.crop_fraction is {settings['crop_fraction']!r}: expected 0 to 1")
    return checked


def build_optimizer(
    model: FilmNetwork, recipe: Recipe, steps: int
) -> tuple[torch.optim.Optimizer, lr_scheduler.LRScheduler]:
    """AdamW or Muon, with decay on matrices only. With no decay AdamW is Adam."""
    shares = {"backbone": recipe.backbone_rate, "encoder": recipe.transformer_rate}
    gates = gate_parameters(model)
    grouped: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            share = shares.get(name.partition(".")[0], 1.0)
            rate = recipe.learning_rate * (recipe.gate_rate if parameter in gates else share)
            # Decay would shrink the rows that `train_only` leaves alone.
            decays = parameter.ndim in (2, 4) and not recipe.train_only
            decay = recipe.weight_decay if decays else 0.0
            grouped.setdefault((rate, decay), []).append(parameter)
    groups = [
        {"params": group, "lr": lr, "weight_decay": wd} for (lr, wd), group in grouped.items()
    ]
    # timm's Muon takes convolutions, as PyTorch's does not, and leaves vectors to AdamW.
    muon = recipe.optimizer == "muon"
    optimizer = Muon(groups) if muon else torch.optim.AdamW(groups, fused=True)
    if recipe.schedule == "constant":
        return optimizer, lr_scheduler.ConstantLR(optimizer, factor=1.0)
    steps = max(steps, 4)  # Each phase of the cycle needs two.
    rates = [rate for rate, _ in grouped]
    warmup = max(recipe.warmup, 2 / steps)
    return optimizer, lr_scheduler.OneCycleLR(optimizer, rates, steps, pct_start=warmup)
