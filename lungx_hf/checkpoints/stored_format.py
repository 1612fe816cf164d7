"""The version of what users store, and the steps that bring an older record up to it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..errors import LungXError
from ..films.preprocessing import Preprocessing
from ..findings import DEFAULT_FINDING

FORMAT = 2
PROCESSOR_FILE = "preprocessor_config.json"


def check_format(record: Mapping[str, Any], name: object) -> None:
    version = record.get("format", 1)
    if not isinstance(version, int) or version > FORMAT:
        raise LungXError(
            f"{name} has format {version!r}, and this LungX reads up to {FORMAT}: "
            "install a newer LungX"
        )


def preprocessing_of(config: Mapping[str, Any]) -> dict[str, Any]:
    return asdict(Preprocessing.from_config(config))


def with_preprocessing(measured: dict[str, Any], processor: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 did not say how films were prepared for a measurement. Its processor's file does."""
    return {"preprocessing": preprocessing_of(processor)} | measured


def migrate_training(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew one finding, which every source taught."""
    return record and {"taught_by": {DEFAULT_FINDING: record.get("sources", [])}} | record


def migrate_evaluation(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"results": [{"finding": DEFAULT_FINDING} | r for r in record["results"]]}
