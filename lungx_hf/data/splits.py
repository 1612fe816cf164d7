"""Choosing films, and dividing them so that no patient or picture is on both sides."""

import numpy as np
import pandas as pd

from ..errors import LungXError
from ..findings import label_of, parse_label
from .schema import TEST, TRAIN, UNKNOWN, VALIDATION, labels_for
from .twins import connected, twin_groups

LEFT_OUT = "left out"
CONTRADICTED = "the same picture is also in the other class"
FEWEST_OF_A_CLASS = 5
_ENOUGH_VALIDATION = 100


def choose_counts(
    table: pd.DataFrame, counts: dict[str, dict[str, int]], seed: int
) -> tuple[np.ndarray, list[str]]:
    """The rows that remain when each source and class is cut to its count. Test films all do."""
    keep, notes = np.ones(len(table), bool), []
    for source, wanted in counts.items():
        for name, count in wanted.items():
            finding, present = parse_label(name)
            rows = np.flatnonzero(
                (table.source == source)
                & (labels_for(table, finding) == present)
                & (table.split != TEST)
            )
            if len(rows) < count:
                notes.append(
                    f"the recipe asks for {count:,} {name} films of {source}, "
                    f"and the data holds {len(rows):,}"
                )
            keep[np.random.default_rng(seed).permutation(rows)[count:]] = False
    return np.flatnonzero(keep), notes


def picture_keys(table: pd.DataFrame) -> pd.Series:
    """The same for a film and its twins; null for a film that was not read."""
    read = table[table.hash.notna()]
    return (
        read.digest.groupby(twin_groups(read.hash.tolist())).transform("min").reindex(table.index)
    )


def patient_keys(table: pd.DataFrame) -> pd.Series:
    """An id is one patient throughout a collection, and throughout a source.

    A film without a known patient is its own.
    """
    sources, names = pd.factorize(table.source, sort=True)
    origins = pd.factorize(table.origin)[0] + len(names)
    links = np.unique(np.column_stack([sources, origins]), axis=0)
    joined = connected(origins.max(initial=0) + 1, links)[: len(names)]
    first_source = pd.Series(names).groupby(joined).transform("first").to_numpy()
    return (first_source[sources] + "/" + table.patient).fillna(table.picture)


def patient_numbers(table: pd.DataFrame) -> np.ndarray:
    """From 0 up, in the order in which the patients appear."""
    return pd.factorize(patient_keys(table))[0]


def contradicted(table: pd.DataFrame) -> pd.Series:
    """The films whose picture occurs both with and without some finding."""
    torn = []
    for picture, twins in table[table.duplicated("picture", keep=False)].groupby("picture").labels:
        said = {pair for labels in twins for pair in labels.items()}
        if len(said) > len({finding for finding, _ in said}):
            torn.append(picture)
    return table.picture.isin(torn)


def carve_validation(
    table: pd.DataFrame, fraction: float, seed: int, learnt: pd.Series | bool = False
) -> None:
    """Move whole patients from training to validation, in each source that has too little.

    Those whose films a parent has `learnt` are taken last.
    """
    patients, rng = patient_keys(table), np.random.default_rng(seed)
    for _, source in table.groupby("source"):
        train, validation = (source[source.split == split] for split in (TRAIN, VALIDATION))
        enough = len(validation) >= min(_ENOUGH_VALIDATION, fraction * len(train) / 2)
        if enough and set(validation.label) >= set(train.label):
            continue
        groups = (
            train.assign(learnt=learnt)
            .groupby(patients)
            .agg(stratum=("stratum", "max"), size=("stratum", "size"), learnt=("learnt", "any"))
        )
        for _, group in groups.groupby("stratum"):
            shuffled = group.iloc[rng.permutation(len(group))]
            sizes = shuffled.sort_values("learnt", kind="stable")["size"]
            before = sizes.cumsum() - sizes
            # The last patient always stays, so that training keeps the class.
            moved = sizes.index[:-1][before.iloc[:-1] < fraction * sizes.sum()]
            table.loc[train.index[patients[train.index].isin(moved)], "split"] = VALIDATION


def remove_leaks(table: pd.DataFrame) -> None:
    """Leave out a film whose patient or picture is also in a split that is held out from it."""
    patients = patient_keys(table)
    for split, held_out in ((TRAIN, [VALIDATION, TEST]), (VALIDATION, [TEST])):
        others = table.split.isin(held_out)
        for what, keys in (
            ("an identical or resaved film", table.picture),
            ("its patient", patients),
        ):
            leaked = (table.split == split) & keys.isin(keys[others])
            table.loc[leaked, ["split", "message"]] = LEFT_OUT, f"{what} is in a held-out split"


def balance_validation(table: pd.DataFrame, seed: int) -> None:
    validation = table[(table.split == VALIDATION) & (table.label != UNKNOWN)]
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


def require_both_classes(table: pd.DataFrame, finding: str) -> None:
    if table.fold.any():  # Each fold serves for validation in turn.
        table = table.assign(split=table.split.mask(table.fold == 1, VALIDATION))
    for label in (0, 1):
        name = label_of(finding, bool(label))
        sizes = [((table.split == s) & (table.label == label)).sum() for s in (TRAIN, VALIDATION)]
        if sum(sizes) < FEWEST_OF_A_CLASS or not all(sizes):
            reasons = table.message.value_counts().head(3).items()
            raise LungXError(
                f"{sizes[0]} usable {name} films are left for training and {sizes[1]} for "
                f"validation: a run needs at least {FEWEST_OF_A_CLASS} films of each class, from "
                "at least two patients"
                + "".join(f"\n  {count} left out: {reason}" for reason, count in reasons)
            )
