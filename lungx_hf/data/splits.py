"""Choosing films, and dividing them so that no patient or picture is on both sides."""

import numpy as np
import pandas as pd

from ..modeling.errors import LungXError
from .schema import LABEL_NAMES, TEST, TRAIN, VALIDATION

LEFT_OUT = "left out"
_ENOUGH_VALIDATION = 100


def choose_counts(
    table: pd.DataFrame, counts: dict[str, dict[str, int]], seed: int
) -> tuple[np.ndarray, list[str]]:
    """The rows that remain when each source and class is cut to its count. Test films all do."""
    keep, notes = np.ones(len(table), bool), []
    for source, wanted in counts.items():
        for name, count in wanted.items():
            rows = np.flatnonzero(
                (table.source == source)
                & (table.label == LABEL_NAMES.index(name))
                & (table.split != TEST)
            )
            if len(rows) < count:
                notes.append(
                    f"the recipe asks for {count:,} {name} films of {source}, "
                    f"and the data holds {len(rows):,}"
                )
            keep[np.random.default_rng(seed).permutation(rows)[count:]] = False
    return np.flatnonzero(keep), notes


def patient_keys(table: pd.DataFrame) -> pd.Series:
    """A film without a known patient is its own."""
    return (table.source + "/" + table.patient).fillna(table.digest)


def carve_validation(table: pd.DataFrame, fraction: float, seed: int) -> None:
    """Move whole patients from training to validation, in each source that has too little."""
    patients, rng = patient_keys(table), np.random.default_rng(seed)
    for _, source in table.groupby("source"):
        train, validation = (source[source.split == split] for split in (TRAIN, VALIDATION))
        enough = len(validation) >= min(_ENOUGH_VALIDATION, fraction * len(train) / 2)
        if enough and set(validation.label) >= set(train.label):
            continue
        groups = train.groupby(patients).label.agg(["max", "size"])
        for _, group in groups.groupby("max"):
            sizes = group["size"].iloc[rng.permutation(len(group))]
            before = sizes.cumsum() - sizes
            # The last patient always stays, so that training keeps the class.
            moved = sizes.index[:-1][before.iloc[:-1] < fraction * sizes.sum()]
            table.loc[train.index[patients[train.index].isin(moved)], "split"] = VALIDATION


def remove_leaks(table: pd.DataFrame) -> None:
    """Leave out a film whose patient or picture is also in a split that is held out from it."""
    patients = patient_keys(table)
    for split, held_out in ((TRAIN, [VALIDATION, TEST]), (VALIDATION, [TEST])):
        others = table.split.isin(held_out)
        for what, keys in (("an identical film", table.digest), ("its patient", patients)):
            leaked = (table.split == split) & keys.isin(keys[others])
            table.loc[leaked, ["split", "message"]] = LEFT_OUT, f"{what} is in a held-out split"


def balance_validation(table: pd.DataFrame, seed: int) -> None:
    validation = table[table.split == VALIDATION]
    kept = validation.groupby("label").sample(
        validation.label.value_counts().min(), random_state=seed
    )
    surplus = validation.index.difference(kept.index)
    table.loc[surplus, ["split", "message"]] = LEFT_OUT, "validation is balanced"


def pool_by_film(table: pd.DataFrame, sizes: tuple[int, int], fraction: float, seed: int) -> str:
    """Ignore splits and patients, as the QCSA paper does. Returns a note on the overlap."""
    usable = table[table.split != LEFT_OUT].sample(frac=1, random_state=seed)
    # Each class is spread evenly through the order, so that every split holds both.
    by_label = usable.groupby("label").label
    order = (
        ((by_label.cumcount() + 0.5) / by_label.transform("size")).sort_values(kind="stable").index
    )
    fitted, tested = (max(4, round(size * min(1, len(order) / sum(sizes)))) for size in sizes)
    ends = np.cumsum([tested, max(4, round(fraction * fitted))])
    table.loc[order, "split"] = TRAIN
    table.loc[order[: ends[0]], "split"] = TEST
    table.loc[order[ends[0] : ends[1]], "split"] = VALIDATION
    table.loc[order[fitted + tested :], ["split", "message"]] = LEFT_OUT, "past the recipe's sizes"
    patients = patient_keys(table)
    shared = patients[table.split == TEST].isin(patients[table.split == TRAIN])
    return (
        f"split by film, not by patient: {shared.sum()} of the {len(shared)} test films "
        "have a patient who is also in training"
    )


def require_both_classes(table: pd.DataFrame) -> None:
    for split in (TRAIN, VALIDATION):
        for label, name in enumerate(LABEL_NAMES):
            if not ((table.split == split) & (table.label == label)).any():
                reasons = table.message.value_counts().head(3).items()
                raise LungXError(
                    f"no usable {name} film is left for the {split} split: training needs both "
                    "classes, from at least two patients each"
                    + "".join(f"\n  {count} left out: {reason}" for reason, count in reasons)
                )
