"""The films that shaped a checkpoint and its parents, known by their hashes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..checkpoints.locating import PACKAGED, SHIPPED
from ..checkpoints.records import read_record, read_training
from ..checkpoints.stored_format import FORMAT
from ..storage import write_json
from .schema import TRAIN, VALIDATION
from .twins import BITS, twin_groups

SPLITS_FILE = "splits.csv"
# Only the public collections behind the shipped checkpoints are in the first, which is published.
PUBLIC_FILE, OWN_FILE = "seen-public.json", "seen.json"
# A film is tuned on if it chose an epoch, a calibration or a threshold.
TRAINED, TUNED = ROLES = ("trained", "tuned")

Hashes = dict[str, set[str]]


def _no_hashes() -> Hashes:
    return {role: set() for role in ROLES}


def read_splits(folder: Path) -> pd.DataFrame:
    """A run's record of each film's split; empty for a checkpoint that has none."""
    if not (folder / SPLITS_FILE).is_file():
        return pd.DataFrame(columns=["name", "split", "digest"])
    splits = pd.read_csv(folder / SPLITS_FILE, dtype=str, keep_default_na=False)
    for column in ("name", "source"):  # They were guarded against spreadsheets.
        splits[column] = splits[column].str.replace(r"^'(?= *[=+\-@\t\r\n])", "", regex=True)
    return splits


@dataclass
class SeenFilms:
    public: Hashes = field(default_factory=_no_hashes)
    own: Hashes = field(default_factory=_no_hashes)

    @classmethod
    def of(cls, *folders: Path) -> Self:
        seen = cls()
        for folder in folders:
            seen._add(seen.public, read_record(folder / PUBLIC_FILE))
            seen._add(seen.own, read_record(folder / OWN_FILE))
            if not (folder / OWN_FILE).exists() and not (folder / PUBLIC_FILE).exists():
                seen._add_format_1(folder)
        return seen

    def add_splits(self, table: pd.DataFrame, column: str = "hash") -> None:
        for role, split in ((TRAINED, TRAIN), (TUNED, VALIDATION)):
            self.own[role] |= set(table[column][table.split == split])

    def roles(self, films: pd.DataFrame) -> pd.Series:
        """For each film that was read, the role that it or its twin had, or else null."""
        read, roles = films[films.hash.notna()], pd.Series(None, films.index, object)
        for role in (TUNED, TRAINED):
            known = self.public[role] | self.own[role]
            hashes = sorted(each for each in known if len(each) == BITS // 4)
            groups = pd.Series(twin_groups([*hashes, *read.hash]))
            twins = groups[len(hashes) :].isin(groups[: len(hashes)]).to_numpy()
            roles[read.index[twins | read.digest.isin(known)]] = role
        return roles

    def write(self, folder: Path, own: bool = True) -> None:
        for name, hashes in ((PUBLIC_FILE, self.public), (OWN_FILE, self.own if own else {})):
            if any(hashes.values()):
                lists = {role: sorted(hashes[role]) for role in ROLES}
                write_json(folder / name, {"format": FORMAT} | lists)

    @staticmethod
    def _add(hashes: Hashes, record: dict[str, Any]) -> None:
        for role in ROLES:
            hashes[role] |= set(record.get(role, ()))

    def _add_format_1(self, folder: Path) -> None:
        """It kept exact digests of its own films, and only the names of its parents."""
        self.add_splits(read_splits(folder), "digest")
        recipe = read_training(folder).get("recipe", {})
        if {recipe.get("start_from"), recipe.get("teacher")} & set(SHIPPED):
            # All that format 1 shipped had seen the same films, and these weights are still its.
            self._add(self.public, read_record(PACKAGED / "qcsa" / PUBLIC_FILE))


def learnt_by(parent: Path, films: pd.DataFrame) -> pd.Series:
    """Which films its weights were trained on. Its own validation split outranks its teachers'."""
    splits = read_splits(parent)
    held_out = films.digest.isin(splits.digest[splits.split == VALIDATION])
    return (SeenFilms.of(parent).roles(films) == TRAINED) & ~held_out
