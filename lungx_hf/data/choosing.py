"""Which findings a run teaches, and on which films."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import LungXError
from ..findings import label_of
from .label_rules import LabelRules
from .label_words import label_key
from .lung_masks import find_masks
from .schema import TEST, UNKNOWN, Collection, findings_in, labels_for
from .splits import FEWEST_OF_A_CLASS


def join(collections: list[Collection], rules: LabelRules, lung_masks: str | None) -> pd.DataFrame:
    """One table of all the films, under one set of names. `row` counts through the collections."""
    table = pd.concat([collection.table() for collection in collections], ignore_index=True)
    spelling: dict[str, str] = {}
    names = {name: spelling.setdefault(label_key(name), name) for name in findings_in(table)}
    for column in ("labels", "boxes") if len(spelling) < len(names) else ():
        table[column] = [{names[k]: v for k, v in each.items()} for each in table[column]]
    if lung_masks:
        films = [Path(origin, name) for origin, name in zip(_roots(table), table.name, strict=True)]
        table["lung_mask"] = table.lung_mask.fillna(pd.Series(find_masks(lung_masks, films)))
    return rules.apply(table, training=True).assign(row=range(len(table)))


def _roots(table: pd.DataFrame) -> pd.Series:
    folders = {o: Path(o).parent if Path(o).is_file() else Path(o) for o in set(table.origin)}
    return table.origin.map(folders)


def choose_findings(
    table: pd.DataFrame, wanted: list[str], order: Sequence[str] = ()
) -> tuple[list[str], list[str]]:
    """Those that are `wanted`, or else all that have enough films. Also returns notes."""
    known = findings_in(table)
    available = [name for name in dict.fromkeys([*order, *known]) if name in known]
    if missing := [name for name in wanted if name not in available]:
        raise LungXError(
            f"the data has no labels for {missing[0]}, but only for {', '.join(available)}: "
            "choose among those with --finding"
        )
    counts = Counter(
        pair for labels in table.labels[table.split != TEST] for pair in labels.items()
    )
    scarce = {
        name: f"{counts[name, value]} {label_of(name, bool(value))} films"
        for name in wanted or available
        for value in (0, 1)
        if counts[name, value] < FEWEST_OF_A_CLASS
    }
    # For the main finding this is said once the films are read, with the reasons.
    for name in scarce.keys() & set(wanted[1:]):
        raise LungXError(f"the data has {scarce[name]}, and a run needs {FEWEST_OF_A_CLASS}")
    chosen = wanted or [name for name in available if name not in scarce] or available[:1]
    return chosen, [
        f"{name} is not taught, as the data has only {films}"
        for name, films in scarce.items()
        if name not in chosen and counts[name, 1]
    ]


def labelled_for(table: pd.DataFrame, findings: list[str]) -> pd.DataFrame:
    """The films that know some of `findings`, with only those labels, and the first as `label`.

    A film's `stratum` is 0 without any finding, and the higher the rarer its rarest one is.
    """
    labels = np.column_stack([labels_for(table, name) for name in findings])
    rarity = 1 + np.argsort(np.argsort(-(labels == 1).sum(0), kind="stable"))
    kept = [{name: own[name] for name in findings if name in own} for own in table.labels]
    table = table.assign(labels=kept, label=labels[:, 0], stratum=((labels == 1) * rarity).max(1))
    return table[(labels != UNKNOWN).any(1)].reset_index(drop=True)
