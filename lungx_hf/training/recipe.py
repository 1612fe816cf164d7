"""A recipe: everything that decides a run, apart from its data."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import yaml
from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from ..checkpoints.architectures import ARCHITECTURES
from ..checkpoints.locating import display_name
from ..data.augmentation import Augmentation, Probability
from ..data.label_rules import Implication, Selector
from ..data.label_words import as_name
from ..data.preparation import DataPlan, Names
from ..data.sampling import Emphasis
from ..errors import LungXError
from ..evaluation.thresholds import Target

SHIPPED_RECIPES = Path(__file__).parent.parent / "recipes"
_Name = Annotated[str, AfterValidator(as_name)]
_Layer = tuple[str | None, dict[str, Any]]  # A shipped recipe's name, or None, and the fields.


class FalseAlarms(Selector):
    """At most `share` of the matching validation films may get any flag."""

    share: Probability


class Recipe(DataPlan):
    """docs/recipes.md describes each field."""

    architecture: Literal[*ARCHITECTURES] = "lungx"  # type: ignore[valid-type]
    model: dict[str, Any] = {}
    start_from: str | None = None
    freeze_to_stride: NonNegativeInt = 0
    train_only: Names = []

    epochs: PositiveInt = 10
    films_per_epoch: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    gradient_accumulation: PositiveInt = 1
    balance_sources: bool = True
    emphasis: list[Emphasis] = []
    augmentation: Augmentation = Augmentation()

    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    backbone_rate: PositiveFloat = 1.0
    transformer_rate: PositiveFloat = 0.3
    gate_rate: PositiveFloat = 1.0
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    warmup: float = Field(0.15, gt=0, lt=1)
    clip_norm: PositiveFloat | None = 1.0
    weight_averaging: Probability = 0
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"

    focal_weight: Probability = 0.5
    focal_gamma: NonNegativeFloat = 2.0
    evidence_weight: NonNegativeFloat = 1.0
    other_findings_weight: PositiveFloat = 0.4
    other_positives_weight: PositiveFloat = 3.0
    lung_weight: NonNegativeFloat = 1.0
    gate_weight: NonNegativeFloat = 0
    keep_lungs: bool = True
    helper_findings: Names = []
    teacher: str | list[str] | None = None
    teacher_weight: Probability = 0.5
    keep_weight: NonNegativeFloat = 1.0

    select_by: Literal["auc", "loss"] = "auc"
    patience: PositiveInt = 7
    target_sensitivity: float | None = Field(0.95, gt=0, le=1)
    false_alarms: FalseAlarms | None = None
    scores: dict[_Name, dict[_Name, float]] = {}
    save_every: PositiveInt = 200

    other_pictures: str | None = None
    leave_out: str | None = None

    # The shipped recipe that it goes back to, and the dotted fields that only that one set.
    _base: str | None = None
    _inherited: frozenset[str] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Choices in any case; `no` as a word; labels as one word, a number or a list."""
        if fields.get("mixed_precision") is False:
            fields["mixed_precision"] = "no"
        if "folds" in fields:
            folds = str(fields["folds"] or 0).strip().lower()
            if not (folds == "auto" or folds.isdecimal()) or folds == "1":
                raise LungXError(f"folds is {folds}: expected 2 or more, auto, or 0 for none")
            fields["folds"] = folds if folds == "auto" else int(folds)
        for name, field in cls.model_fields.items():
            if get_origin(field.annotation) is Literal and isinstance(fields.get(name), str):
                fields[name] = fields[name].lower()
        for name in ("findings", "positive_labels", "negative_labels", "positive_findings"):
            if name in fields:
                words = fields[name]
                words = words if isinstance(words, list) else str(words).split(",")
                fields[name] = [str(word).strip() for word in words]
        return fields

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self.model_dump() == other.model_dump()

    @property
    def target(self) -> Target | None:
        return Target("sensitivity", self.target_sensitivity) if self.target_sensitivity else None

    @property
    def teachers(self) -> list[str]:
        return [self.teacher] if isinstance(self.teacher, str) else self.teacher or []

    @property
    def parents(self) -> list[str]:
        """The checkpoints that pass on what they have learnt."""
        return [*filter(None, [self.start_from]), *self.teachers]

    @property
    def base(self) -> str | None:
        return self._base

    def check_resumes(self, stored: "Recipe", base: str | None) -> None:
        """Refuse what the user has asked for differently. A shipped recipe may have changed."""
        if base and self.base and base != self.base:
            raise LungXError(f"the run was started with another recipe: {base}, not {self.base}")
        was, now = _flatten(stored.model_dump()), _flatten(self.model_dump())
        for name in _flatten(self.model_dump(exclude_unset=True)):
            chosen = name not in self._inherited or name in ("architecture", "start_from")
            if chosen and name in was and was[name] != now[name]:
                raise LungXError(
                    f"the run was started with another recipe: {name} was {was[name]!r}, "
                    f"and is now {now[name]!r}"
                )

    def public(self) -> dict[str, Any]:
        """The recipe without local paths, for a checkpoint that may be published."""
        fields = self.model_dump(mode="json")
        for name in ("start_from", "teacher", "other_pictures", "lung_masks", "films"):
            if isinstance(named := fields[name], list):
                fields[name] = [display_name(each) for each in named]
            elif named:
                fields[name] = display_name(named)
        return fields


def recipe_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED_RECIPES.glob("*.yaml"))


def load_recipe(name: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A shipped name or a YAML file. An override's key may be dotted, as `model.depth`."""
    layers = _read(name, Path(), ())
    for key, value in sorted((overrides or {}).items(), key=lambda flag: flag[0] != "architecture"):
        for part in reversed(key.split(".")):
            value = {part: value}
        layers.append((None, value))
    fields: dict[str, Any] = {}
    for _, layer in layers:
        if layer.get("architecture", fields.get("architecture")) != fields.get("architecture"):
            fields.pop("model", None)  # Those settings belong to the other architecture.
        fields = _merge(fields, layer)
    own = {name for shipped, layer in layers if not shipped for name in _flatten(layer)}
    try:
        recipe = Recipe(**fields)
        recipe._base = next((shipped for shipped, _ in reversed(layers) if shipped), None)
        recipe._inherited = frozenset(_flatten(fields).keys() - own)
        return recipe
    except ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors())
        raise LungXError(f"recipe {name}: {problems}") from None


def unknown_field(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name.rpartition(".")[2], known, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"expected one of {', '.join(known)}"
    return f"unknown field {name!r}: {hint}"


def _explain(problem: Mapping[str, Any]) -> str:
    if not (name := ".".join(map(str, problem["loc"]))):
        return str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        owners = {
            "augmentation": Augmentation,
            "emphasis": Emphasis,
            "implications": Implication,
            "false_alarms": FalseAlarms,
        }
        owner: Any = owners.get(problem["loc"][0], Recipe)
        return unknown_field(name, list(owner.model_fields))
    return f"{name} is {problem['input']!r}: {problem['msg'][0].lower()}{problem['msg'][1:]}"


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML would silently keep the last of two values."""
        names = [key.value for key, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:
            raise yaml.YAMLError(f"{twice[0]!r} is given twice")
        return super().construct_mapping(node, deep)


def _read(name: str, beside: Path, chain: tuple[Path, ...]) -> list[_Layer]:
    """The files of a recipe, the one that the others extend first."""
    path = SHIPPED_RECIPES / f"{name}.yaml" if name in recipe_names() else beside / name
    if not path.is_file():
        raise LungXError(
            f"no recipe {name!r}: expected a YAML file or one of {', '.join(recipe_names())}"
        )
    if path.resolve() in chain:
        raise LungXError(f"recipe {name} extends itself")
    try:
        fields = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise LungXError(f"recipe {name} is not valid YAML: {error}") from None
    if not isinstance(fields, dict):
        raise LungXError(f"recipe {name} must be lines of `field: value`")
    fields = {str(key).strip(): value for key, value in fields.items()}
    parent = fields.pop("extends", None)
    inherited = _read(str(parent), path.parent, (*chain, path.resolve())) if parent else []
    return [*inherited, (name if name in recipe_names() else None, fields)]


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        nested = value and isinstance(value, dict)
        flat |= _flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings are merged field by field; an empty one clears what it replaces."""
    merged = dict(base)
    for key, value in changes.items():
        nested = value and isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if nested else value
    return merged
