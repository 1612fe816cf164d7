"""Configurations. Each holds the preprocessing too, so it is stored with the weights."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedConfig

from ..checkpoints.stored_format import FORMAT, check_format
from ..checkpoints.travelling_code import CopiesItsOwnCode
from ..films.film_check import CLASS_NAMES
from ..findings import DEFAULT_FINDING, MULTI_LABEL


class FilmConfig(CopiesItsOwnCode, PreTrainedConfig):
    """The fields of `Preprocessing`."""

    image_size: int = 224
    crop_fraction: float = 1.0
    standardize: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(kwargs, "the checkpoint's config.json")
        super().__post_init__(**kwargs | {"format": FORMAT})


class ClassifierConfig(FilmConfig):
    """`id2label` names the findings, each with a sigmoid. A new `num_labels` makes them classes.

    `derived_findings` and `implications` are the rules by which training read its labels.
    The page does not offer the `weak_explanations`, and `unlocated_findings` get no regions:
    on validation films their maps did no better than a fixed point.
    """

    id2label: Any = None
    problem_type: str | None = None
    dropout: float = 0.2
    evidence_head: bool = False
    evidence_taught: bool = True  # False after the head was replaced, so that it never shows.
    lung_head: bool = False
    mixes_maps: bool = False  # The scores draw on the strongest cells of the maps.
    gates_taught: bool = False  # With lung masks.
    operating_point: dict[str, Any] | None = None
    explanations: list[str] | None = None
    weak_explanations: list[str] | None = None
    unlocated_findings: list[str] | None = None
    derived_findings: dict[str, list[str]] | None = None
    implications: list[dict[str, Any]] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.id2label is None and kwargs.get("num_labels", 1) == 1:
            self.id2label = {0: DEFAULT_FINDING}
        if "num_labels" not in kwargs and not self.architectures:  # New, and not read from a file.
            self.problem_type = self.problem_type or MULTI_LABEL
        super().__post_init__(**kwargs)
        self.settle()

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        stored = len(config_dict.get("id2label") or [DEFAULT_FINDING])
        if kwargs.get("num_labels", stored) != stored:
            config_dict = config_dict | {"id2label": None, "label2id": None, "problem_type": None}
        elif stored == 1:
            config_dict = config_dict | {"problem_type": MULTI_LABEL}
        loaded = super().from_dict(config_dict, **kwargs)
        (loaded[0] if isinstance(loaded, tuple) else loaded).settle()
        return loaded

    def settle(self) -> None:
        """Work out the fields that follow from the others."""
        self.id2label = {int(key): name for key, name in self.id2label.items()}
        self.label2id = {name: key for key, name in self.id2label.items()}
        if self.num_labels == 1:  # Never regression.
            self.problem_type = MULTI_LABEL
        # Stored, so that a program without `transformers` can read it.
        evidence = ["evidence"] * (self.evidence_head and self.evidence_taught)
        self.explanations = [*evidence, "grad-cam", *self.attention_maps()]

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


class FilmCheckConfig(FilmConfig):
    model_type = "lungx_film_check"

    image_size: int = 128
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    refusal_threshold: float = 0.5

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = dict(enumerate(CLASS_NAMES))
        super().__post_init__(**kwargs)
