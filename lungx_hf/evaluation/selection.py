"""Choosing the films of a collection that a checkpoint may fairly be measured on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..checkpoints.records import read_training
from ..data.cache import pixel_digest
from ..data.schema import TEST, VALIDATION, Collection, film_source
from ..data.seen import ROLES, SPLITS_FILE, TRAINED, TUNED, SeenFilms, read_splits
from ..errors import FilmError, LungXError
from ..films.reader import read_film
from ..sources import OVERLAPS, SOURCES
from .out_of_fold import OutOfFold

TEST_SPLIT = "the test split"
_PROBES = 5


@dataclass
class Exposure:
    """What a checkpoint has seen. `splits` stays with the run's folder and is never published."""

    sources: set[str]
    taught_by: dict[str, list[str]]
    pooled: bool
    splits: pd.DataFrame
    seen: SeenFilms
    out_of_fold: OutOfFold

    @classmethod
    def of(cls, folder: Path, weights: str) -> "Exposure":
        training = read_training(folder)
        pooled = bool(training.get("recipe", {}).get("split_by_film"))
        sources, taught_by = set(training.get("sources", [])), training.get("taught_by", {})
        splits, folds = read_splits(folder), OutOfFold.of(folder, weights)
        splits.loc[splits.digest.isin(folds.logits.keys()), "split"] = VALIDATION
        return cls(sources, taught_by, pooled, splits, SeenFilms.of(folder), folds)

    def fairly(self, scored: pd.DataFrame) -> pd.DataFrame:
        """With each film's `role`, and its stored score if the run held it out in a fold."""
        return self.out_of_fold.stand_in(scored.assign(role=self.seen.roles(scored)))

    def own_splits(self, collection: Collection, table: pd.DataFrame) -> pd.Series | None:
        """Each film's split in the run, if the run used this collection, under any folder name."""
        named = np.flatnonzero(table.name.isin(self.splits.name))
        known = set(self.splits.digest)
        if not any(_digest(collection, int(row)) in known for row in named[:_PROBES]):
            return None
        # A name that two collections of the run share could be either film.
        unique = self.splits.drop_duplicates("name", keep=False)
        return table.name.map(unique.set_index("name").split)

    def count_seen(self, scored: pd.DataFrame) -> dict[str, int]:
        roles = scored.role[scored.status == "ok"]
        return {role: int((roles == role).sum()) for role in ROLES}

    def flags(self, scored: pd.DataFrame, finding: str, seen: dict[str, int]) -> list[str]:
        sources, flags = set(scored.source), []
        if shared := sorted(sources & self.sources):
            flags.append(
                f"This checkpoint was trained on {', '.join(shared)}: expect less elsewhere."
            )
        if any(OVERLAPS.get(source) in self.sources for source in sources):
            flags.append(
                "RSNA is part of NIH, and this checkpoint was trained on one of them: "
                "it may have seen some of these very films."
            )
        taught = {SOURCES[s].labels for s in self.taught_by.get(finding, []) if s in SOURCES}
        for source in sorted(sources & SOURCES.keys()):
            if taught and SOURCES[source].labels not in taught:
                flags.append(
                    f"In {SOURCES[source].title}, {finding} means {SOURCES[source].labels}. "
                    f"In this checkpoint's training it meant {' or '.join(sorted(taught))}."
                )
        if (stored := scored.out_of_fold.sum()) and finding in self.out_of_fold.findings:
            flags.append(
                f"{stored} films are its run's own, so their stored out-of-fold predictions are "
                "used. Those also set its threshold."
            )
        if seen[TRAINED]:
            flags.append(
                f"{seen[TRAINED]} of these very films were in its training, or in a parent's."
            )
        if seen[TUNED]:
            flags.append(
                f"{seen[TUNED]} of these very films served to choose or calibrate it, or a parent."
            )
        return flags


def choose_films(collection: Collection, exposures: list[Exposure]) -> tuple[np.ndarray, str]:
    """The rows to measure all the models on, and what they are, in words."""
    table = collection.table()
    own = [e.own_splits(collection, table) for e in exposures]
    pooled = [
        splits
        for exposure, splits in zip(exposures, own, strict=True)
        if exposure.pooled and (splits is not None or exposure.sources & set(table.source))
    ]
    if pooled:
        if any(splits is None for splits in pooled):
            raise LungXError(
                "a checkpoint was trained on these films pooled, test split included, and its "
                f"{SPLITS_FILE} is not beside it: no film here can measure it"
            )
        return _in_all(pooled, TEST), "the run's own test films, split by film and not by patient"
    if (table.split == TEST).any():
        return np.flatnonzero(table.split == TEST), TEST_SPLIT
    flattering = "which also chose the checkpoint and its threshold"
    if runs := [splits for splits in own if splits is not None]:
        rows = _in_all(runs, VALIDATION)
        if all(e.out_of_fold.logits for e, s in zip(exposures, own, strict=True) if s is not None):
            return rows, "the run's own films, by its stored out-of-fold predictions"
        return rows, f"the run's own held-out films, {flattering}"
    trained_here = any(exposure.sources & set(table.source) for exposure in exposures)
    if trained_here and (table.split == VALIDATION).any():
        return np.flatnonzero(table.split == VALIDATION), f"the validation split, {flattering}"
    return np.arange(len(table)), "all films, as there is no test split"


def _in_all(runs: list[pd.Series], split: str) -> np.ndarray:
    rows = np.flatnonzero(np.all([splits == split for splits in runs], axis=0))
    if not len(rows):
        raise LungXError("no film here was held out from every one of these runs")
    return rows


def _digest(collection: Collection, row: int) -> str | None:
    try:
        return pixel_digest(read_film(film_source(collection.films[row]["film"])).pixels)
    except FilmError:
        return None
