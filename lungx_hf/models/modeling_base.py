"""What every network of the project shares: safe loading and half-precision saving."""

import os
import re
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import PreTrainedModel

from ..checkpoints.operating_point import fingerprint
from ..errors import LungXError
from ..storage import replacing_files

_LOCATION_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")
_SHARD_SIZE = "45MB"
_WEIGHT_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?")


class FilmNetwork(PreTrainedModel):
    main_input_name = "pixel_values"
    input_modalities = ("image",)

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.location_options: dict[str, Any] = {}

    def _init_weights(self, module: nn.Module) -> None:
        """Layers initialise themselves when built; only buffers that are not stored need this."""
        if hasattr(module, "init_non_persistent_buffers"):
            module.init_non_persistent_buffers()  # type: ignore[operator]

    @classmethod
    def for_training(cls, config: Any) -> Self:
        """A new network with timm's ImageNet weights in its pretrained parts. Downloads them."""
        model = cls(config)
        model.load_pretrained_parts()
        return model

    def load_pretrained_parts(self) -> None:
        """A network that is trained from scratch has none."""

    @classmethod
    def from_pretrained(cls, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        model, report = super().from_pretrained(*args, output_loading_info=True, **kwargs)
        if missing := sorted(report["missing_keys"]):
            raise LungXError(
                f"the checkpoint lacks {len(missing)} of the weights of {cls.__name__}, "
                f"such as {missing[0]}; untrained weights are never used"
            )
        if mismatched := {name for name, *_ in report["mismatched_keys"]}:
            model.renew(mismatched)
        model.location_options = {key: kwargs[key] for key in _LOCATION_OPTIONS if key in kwargs}
        return (model, report) if output_loading_info else model

    def renew(self, names: set[str]) -> None:
        """Give these weights a new network's values. Loading leaves a replaced head empty."""
        fresh = type(self)(self.config).state_dict()
        self.load_state_dict({name: fresh[name] for name in names}, strict=False)

    def named_outputs(self, pixel_values: torch.Tensor) -> dict[str, torch.Tensor]:
        """All that an engine returns, from one forward pass."""
        raise NotImplementedError

    def fingerprint(self, weights: dict[str, torch.Tensor] | None = None) -> str:
        return fingerprint(
            (name, values.detach().half().cpu().numpy())
            for name, values in (weights or self.state_dict()).items()
            if values.is_floating_point()
        )

    def round_to_half(self) -> None:
        """Make the weights those that `save_compact` stores, so what is measured is what ships."""
        self.load_state_dict(self._half_weights())

    def save_compact(self, folder: str | os.PathLike[str]) -> None:
        """Store float16 weights in small files. They load as float32."""
        self.save_pretrained(folder, state_dict=self._half_weights(), max_shard_size=_SHARD_SIZE)

    def save_losslessly(self, folder: str | os.PathLike[str]) -> None:
        """Compactly if the weights came from float16, and in full otherwise."""
        half = self._half_weights()
        exact = all(torch.equal(half[n].to(v.dtype), v) for n, v in self.state_dict().items())
        (self.save_compact if exact else self.save_pretrained)(folder)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        weights = kwargs.pop("state_dict", None) or self.state_dict()
        # safetensors takes no channels-last tensors.
        kwargs["state_dict"] = {name: values.contiguous() for name, values in weights.items()}
        if not self.should_save_on_this_rank(kwargs.get("is_main_process", True)):
            super().save_pretrained(save_directory, **kwargs)
            return
        folder = Path(save_directory)
        with replacing_files(folder) as staging:
            self.save_companions(staging)
            try:
                super().save_pretrained(staging, **kwargs)
            except SafetensorError as error:
                raise OSError(f"the weights could not be written to {folder}: {error}") from error
            written = {path.name for path in staging.iterdir()}
        for path in folder.glob("model*.safetensors*"):  # Weights that were sharded otherwise.
            if path.name not in written and _WEIGHT_FILE.fullmatch(path.name):
                path.unlink()

    def save_companions(self, folder: Path) -> None:
        """Write whatever belongs beside the config and the weights."""

    def _half_weights(self) -> dict[str, torch.Tensor]:
        def fits(values: torch.Tensor) -> bool:
            return values.is_floating_point() and bool(values.half().isfinite().all())

        return {name: v.half() if fits(v) else v for name, v in self.state_dict().items()}
