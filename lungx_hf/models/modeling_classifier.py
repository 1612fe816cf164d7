"""The interface of every classifier: a calibrated logit and a map for each finding."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm
from transformers.utils import ModelOutput, cached_file

from ..checkpoints.operating_point import OperatingPoint, read_points, store_points
from ..checkpoints.stored_format import PROCESSOR_FILE, preprocessing_of, with_preprocessing
from ..checkpoints.travelling_code import CopiesItsOwnCode, copy_code, reference
from ..errors import LungXError
from ..films.film_check import FOLDER
from ..findings import MULTI_LABEL, findings_of
from .image_processing_lungx import LungXImageProcessor
from .modeling_base import FilmNetwork
from .modeling_film_check import FILES, find_film_check
from .pipeline_lungx import LungXPipeline

EVIDENCE_BIAS = -3.0  # Most cells of most films are clear.
_STRONGEST_SHARE = 0.04
_PUSH_OPTIONS = ("private", "token", "commit_message", "create_pr")


@dataclass
class ClassifierOutput(ModelOutput):
    """The sigmoids of these are each finding's probability, its map, and the lungs' outline.

    `evidence_logits` is batch x height x width, with an axis of findings if there are several.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    evidence_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    lung_logits: Tensor | None = None
    gates: tuple[Tensor, ...] | None = None


@dataclass
class Encoding:
    """What an architecture computes. Its evidence and its spatial `gates` have four axes."""

    logits: Tensor
    embedding: Tensor
    hidden_states: list[Tensor]
    evidence_logits: Tensor | None = None
    lung_logits: Tensor | None = None
    attentions: list[Tensor] = field(default_factory=list)
    gates: list[Tensor] = field(default_factory=list)


class FilmClassifier(CopiesItsOwnCode, FilmNetwork):
    calibration: Tensor
    mixing: Tensor

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        # The logits' scales, then their shifts. As a buffer it is part of the fingerprint.
        neutral = torch.tensor([[1.0], [0.0]]).repeat(1, config.num_labels)
        self.register_buffer("calibration", neutral.squeeze(1))
        if config.mixes_maps:
            # Each score's weights for every head's logit, and then for every map's strongest cells.
            self.register_buffer("mixing", torch.eye(config.num_labels, 2 * config.num_labels))
        config.keys_to_ignore_at_inference = [f.name for f in fields(ClassifierOutput)[2:]]

    @property
    def findings(self) -> list[str]:
        return findings_of(vars(self.config))

    @property
    def scales_and_shifts(self) -> Tensor:
        """A view of the calibration with a row for each finding."""
        return self.calibration.view(2, -1).T

    def encode(self, pixel_values: Tensor) -> Encoding:
        raise NotImplementedError

    def finding_layers(self) -> list[nn.Module]:
        """The layers whose weights have a row for each finding."""
        raise NotImplementedError

    def cam_layer(self) -> nn.Module:
        """The layer whose output Grad-CAM weighs. It takes one tensor."""
        raise NotImplementedError

    def cam_grid(self, features: Tensor) -> Tensor:
        """That output as batch x channels x height x width. Patch tokens follow any others."""
        if features.ndim == 4:
            return features
        side = math.isqrt(features.shape[1])
        return features[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side))

    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        output_gates: bool = False,
    ) -> Any:
        """`labels` has a column for each finding, or one value for the main one: 1, 0, or else
        negative or NaN for unknown. For exclusive classes it has each film's class.
        """
        pixel_values = pixel_values.contiguous(memory_format=torch.channels_last)  # Quicker.
        encoding = self._encode_calibrated(pixel_values)
        loss = None if labels is None else self._loss(encoding.logits.float(), labels)
        output = ClassifierOutput(
            loss, encoding.logits, encoding.evidence_logits, lung_logits=encoding.lung_logits
        )
        if _asked(output_hidden_states, self.config.output_hidden_states):
            output["hidden_states"] = tuple(encoding.hidden_states)
        if output_gates and encoding.gates:
            output["gates"] = tuple(encoding.gates)
        attentions = encoding.attentions or encoding.gates
        if attentions and _asked(output_attentions, self.config.output_attentions):
            output["attentions"] = tuple(attentions)
        return output if _asked(return_dict, self.config.return_dict) else output.to_tuple()

    def _loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.config.problem_type is None:  # As every classifier of `transformers` decides it.
            whole = labels.ndim == 1 and not labels.is_floating_point()
            self.config.problem_type = "single_label_classification" if whole else MULTI_LABEL
        if self.config.problem_type == "regression":
            return functional.mse_loss(logits, labels.float())
        if self.config.problem_type != MULTI_LABEL:
            return functional.cross_entropy(logits, labels.flatten())
        labels = labels.reshape(len(logits), -1).float()
        if labels.shape[1] not in (1, logits.shape[1]):
            raise LungXError(
                f"labels has {labels.shape[1]} columns: expected one, or {logits.shape[1]} "
                f"for {', '.join(self.findings)}"
            )
        known = labels >= 0
        entropy = functional.binary_cross_entropy_with_logits(
            logits[:, : labels.shape[1]], labels.where(known, 0), known.float(), reduction="sum"
        )
        return entropy / known.sum().clamp(min=1)

    def named_outputs(self, pixel_values: Tensor) -> dict[str, Tensor]:
        """The logits, and every explanation that needs no gradient, from one forward pass."""
        encoding = self._encode_calibrated(pixel_values)
        maps = [_rollout(encoding.attentions)] if encoding.attentions else []
        maps += [gate[:, 0] for gate in encoding.gates]
        outputs = {"logits": encoding.logits}
        if encoding.evidence_logits is not None:
            outputs["evidence"] = encoding.evidence_logits.sigmoid()
        outputs |= dict(zip(self.config.attention_maps(), maps, strict=True))
        if encoding.lung_logits is not None:
            outputs["lungs"] = encoding.lung_logits.sigmoid()
        return outputs | {"embedding": encoding.embedding}

    def _encode_calibrated(self, pixel_values: Tensor) -> Encoding:
        lone = self.training and pixel_values.shape[0] == 1
        with _running_statistics(self) if lone else nullcontext():
            encoding = self.encode(pixel_values.to(self.calibration.dtype))
        if self.config.mixes_maps and encoding.evidence_logits is not None:
            terms = torch.cat([encoding.logits, strongest_cells(encoding.evidence_logits)], dim=1)
            encoding.logits = (terms[:, None] * self.mixing).sum(2)
        encoding.logits = encoding.logits * self.calibration[0] + self.calibration[1]
        if encoding.evidence_logits is not None and self.config.num_labels == 1:
            encoding.evidence_logits = encoding.evidence_logits[:, 0]
        return encoding

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Self:
        """With `output_loading_info`, the model and its report, as in `transformers`."""
        loaded = super().from_pretrained(*args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        if (point := model.config.operating_point) and "preprocessing" not in point:
            options = model.location_options | {"_raise_exceptions_for_missing_entries": False}
            path = cached_file(model.name_or_path, PROCESSOR_FILE, **options)
            processor = json.loads(Path(path).read_bytes()) if path else vars(model.config)
            model.config.operating_point = with_preprocessing(point, processor)
        return loaded

    def renew(self, names: set[str]) -> None:
        super().renew(names)
        if any(name.startswith("evidence.") for name in names):
            self.config.evidence_taught = False
            self.config.settle()

    def operating_points(
        self, weights: dict[str, Tensor] | None = None
    ) -> dict[str, OperatingPoint]:
        """Each finding's stored threshold, unless the weights or preprocessing have changed."""
        points = read_points(vars(self.config), self.fingerprint(weights))
        lost = not any(point.measured for point in points.values())
        if lost and self.dtype == torch.bfloat16 and (stored := self._unrounded()):
            return read_points(vars(self.config), stored)
        return points

    def set_operating_points(
        self, points: dict[str, OperatingPoint], weights: dict[str, Tensor] | None = None
    ) -> None:
        """Tie these to the weights as they are now."""
        self.config.operating_point = store_points(
            points, vars(self.config), self.fingerprint(weights)
        )

    def _unrounded(self) -> str | None:
        """The fingerprint of the weights that this model came from, if it has only rounded them."""
        if not (self.config.operating_point and self.name_or_path):
            return None
        try:
            options = self.location_options | {"dtype": torch.float32}
            stored = type(self).from_pretrained(self.name_or_path, **options)
        except OSError:
            return None
        ours = self.state_dict()
        same = all(
            name in ours and torch.equal(values.to(ours[name]), ours[name])
            for name, values in stored.state_dict().items()
        )
        return stored.fingerprint() if same else None

    def save_companions(self, folder: Path) -> None:
        LungXImageProcessor(**preprocessing_of(vars(self.config))).save_pretrained(folder)
        copy_code(type(self), folder)
        source = find_film_check(self)
        (folder / FOLDER).mkdir()
        for name in FILES:
            shutil.copyfile(source / name, folder / FOLDER / name)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Write a whole checkpoint: weights, processor, pipeline, film check and their code."""
        push, weights = kwargs.pop("push_to_hub", False), kwargs.get("state_dict")
        self.set_operating_points(self.operating_points(weights), weights)
        self.config.auto_map = {
            "AutoConfig": reference(type(self.config)),
            "AutoModelForImageClassification": reference(type(self)),
        }
        self.config.custom_pipelines = {"image-classification": LungXPipeline.registration()}
        super().save_pretrained(save_directory, **kwargs)
        if push:
            options = {key: kwargs[key] for key in _PUSH_OPTIONS if key in kwargs}
            self.push_to_hub(kwargs.get("repo_id") or Path(save_directory).name, **options)

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> Any:
        """Publish in one commit. A new repository is private unless `private=False`."""
        private = private is not False
        try:  # Only the installed package can write the card and its plots.
            from lungx_hf.hub.model_repo import push_model
        except ImportError:
            return super().push_to_hub(repo_id, private=private, **options)
        return push_model(self, repo_id, private=private, **options)


def strongest_cells(maps: Tensor) -> Tensor:
    """The mean of each map's highest logits."""
    cells = maps.flatten(2)
    return cells.topk(max(1, round(_STRONGEST_SHARE * cells.shape[2]))).values.mean(2)


@contextmanager
def _running_statistics(model: nn.Module) -> Iterator[None]:
    """A batch of one film has no variance for batch norm to use."""
    norms = [m for m in model.modules() if isinstance(m, _BatchNorm) and m.training]
    for norm in norms:
        norm.training = False
    try:
        yield
    finally:
        for norm in norms:
            norm.training = True


def _asked(argument: bool | None, configured: bool) -> bool:
    return configured if argument is None else argument


def _rollout(attentions: list[Tensor]) -> Tensor:
    """Attention rollout (Abnar and Zuidema, 2020), for the class token's row alone."""
    flow = (
        attentions[-1][:, :, :1].mean(1)
        + torch.eye(1, attentions[-1].shape[-1], device=attentions[-1].device)
    ) / 2
    for attention in reversed(attentions[:-1]):
        flow = ((flow[:, None] @ attention).mean(1) + flow) / 2
    side = round((flow.shape[-1] - 1) ** 0.5)
    return flow[:, 0, 1:].unflatten(1, (side, side))
