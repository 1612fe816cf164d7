"""Dividing films into groups: by what their headers say, or by any column of their table."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data import values

# A card may show these. Any other group's name is a site's own text.
PUBLIC = ("source", "view", "sex", "age")
USUAL = (*PUBLIC, "manufacturer")
OTHER, UNKNOWN = "other", "unknown"
_AGE_GROUPS = {0: "under 18", 18: "18 to 39", 40: "40 to 59", 60: "60 and over"}
_LARGEST_GROUPS = 12


def own_columns(asked: Sequence[str]) -> list[str]:
    """Those that only a table can supply, and the manufacturer, for which it outranks a header."""
    named = {values.plain(name): name for name in reversed(asked)}
    usual = [name for name in USUAL if named.pop(name, None) and name not in PUBLIC]
    return [*reversed(named.values()), *usual]


def cells_of(table: pd.DataFrame) -> pd.DataFrame:
    """The cells of the table's own columns."""
    rows: list[dict[str, str]] = [
        json.loads(cells) if isinstance(cells, str) else {} for cells in table.groups
    ]
    return pd.DataFrame(rows, table.index).map(
        lambda cell: values.text(cell) if isinstance(cell, str) else None
    )


def groups_of(films: pd.DataFrame) -> pd.DataFrame:
    """For each way of dividing them, each film's group, as ordered categories."""
    columns, own = films[list(USUAL)].astype(object), cells_of(films)
    for name in own:
        columns[name] = own[name].combine_first(columns[name]) if name in USUAL else own[name]
    ages = pd.cut(films.age, [*_AGE_GROUPS, np.inf], right=False, labels=list(_AGE_GROUPS.values()))
    divided = {name: ages if name == "age" else _divide(columns[name]) for name in columns}
    return pd.DataFrame({name: _with_unknown(groups) for name, groups in divided.items()})


def _divide(cells: pd.Series) -> pd.Series:
    """Many numbers become quarters. Of many words the commonest stay, whatever their case."""
    known = cells.dropna().astype(str)
    numbers = pd.to_numeric(known.str.replace(",", "."), errors="coerce")
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) > len(known) / 2 and numbers.nunique() > _LARGEST_GROUPS:
        quarters = numbers.groupby(pd.qcut(numbers, 4, duplicates="drop"), observed=True)
        names = quarters.apply(lambda own: f"{own.min():g} to {own.max():g}")
        # A stray cell, such as a spreadsheet's #VALUE!, must not undo the quarters.
        known = quarters.ngroup().map(dict(enumerate(names))).reindex(known.index, fill_value=OTHER)
        return known.reindex(cells.index).astype(pd.CategoricalDtype([*names, OTHER]))
    known = known.groupby(known.str.casefold().str.split().str.join(" ")).transform("first")
    largest = sorted(set(known.value_counts().index[:_LARGEST_GROUPS]) - {OTHER})
    known = known.where(known.isin(largest), OTHER)
    return known.reindex(cells.index).astype(pd.CategoricalDtype([*largest, OTHER]))


def _with_unknown(groups: pd.Series) -> pd.Series:
    names = [name for name in groups.cat.categories if name != UNKNOWN]
    return (
        groups.cat.set_categories([*names, UNKNOWN]).fillna(UNKNOWN).cat.remove_unused_categories()
    )
