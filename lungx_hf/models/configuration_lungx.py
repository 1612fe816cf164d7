"""Configurations. Each holds the preprocessing too, so it is stored with the weights."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedConfig

from ..checkpoints.operating_point import POSITIVE
from ..checkpoints.stored_format import FORMAT, check_format
from ..checkpoints.travelling_code import CopiesItsOwnCode
from ..films.film_check import CLASS_NAMES


class FilmConfig(CopiesItsOwnCode, PreTrainedConfig):
    """The fields of `Preprocessing`."""

    image_size: int = 224
    crop_fraction: float = 1.0
    standardize: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(kwargs, "the checkpoint's config.json")
        super().__post_init__(**kwargs | {"format": FORMAT})


class ClassifierConfig(FilmConfig):
    """Only a training that teaches it sets `evidence_head`, so an untaught map never shows."""

    dropout: float = 0.2
    evidence_head: bool = False
    operating_point: dict[str, Any] | None = None
    explanations: list[str] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label, self.label2id = {0: POSITIVE}, {POSITIVE: 0}
        # Stored, so that a program without `transformers` can read it.
        self.explanations = ["evidence"] * self.evidence_head + ["grad-cam", *self.attention_maps()]
        super().__post_init__(**kwargs)

    def attention_maps(self) -> list[str]:
        return []


class LungXConfig(ClassifierConfig):
    """The defaults are the paper's model. `depth=0` switches the transformer off."""

    model_type = "lungx"

    image_size: int = 300
    backbone: str = "efficientnet_b3.ra2_in1k"
    transformer: str = "deit_small_patch16_224.fb_in1k"
    cbam: bool = True
    fusion: bool = True
    fusion_width: int = 256
    patch_size: int = 4
    hidden_size: int = 384
    num_heads: int = 6
    depth: int = 12
    head_width: int = 256

    @property
    def grid_size(self) -> int:
        """Tokens a side: the stride-8 map, rounded up so that the film's edge is not dropped."""
        return -(-self.image_size // (8 * self.patch_size))

    def attention_maps(self) -> list[str]:
        scales = (1, 2, 3) if self.fusion else (3,)
        gates = [f"cbam-{scale}" for scale in scales] if self.cbam else []
        return ["rollout"] * (self.depth > 0) + gates


class QCSAConfig(ClassifierConfig):
    """`widths` count real channels, four to a quaternion. `rotation` selects Eq. 11 over Eq. 12."""

    model_type = "lungx_qcsa"

    stem_width: int = 16
    widths: Sequence[int] = (32, 64, 192, 384)
    channel_attention: bool = True
    spatial_attention: bool = True
    rotation: bool = False

    def attention_maps(self) -> list[str]:
        blocks = len(self.widths) if self.spatial_attention else 0
        return [f"spatial-{block + 1}" for block in range(blocks)]


class BaselineConfig(ClassifierConfig):
    """Any timm classifier."""

    model_type = "lungx_baseline"

    backbone: str = "efficientnet_b0.ra_in1k"

    def __post_init__(self, **kwargs: Any) -> None:
        self.evidence_head = False
        super().__post_init__(**kwargs)


class FilmCheckConfig(FilmConfig):
    model_type = "lungx_film_check"

    image_size: int = 128
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    refusal_threshold: float = 0.5

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = dict(enumerate(CLASS_NAMES))
        super().__post_init__(**kwargs)
