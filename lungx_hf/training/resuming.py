"""Taking up a stopped run as it began, whatever has changed in LungX or around it since."""

from contextlib import suppress
from typing import Any

import pandas as pd
from datasets import concatenate_datasets
from torch import Tensor

from ..checkpoints.locating import SHIPPED, checkpoint
from ..checkpoints.records import FORMAT_1_NETWORKS, classifier_config
from ..data.preparation import PreparedFilms, decode, decode_rows
from ..data.schema import TRAIN, VALIDATION, Collection
from ..data.splits import LEFT_OUT
from ..errors import LungXError
from ..films.preprocessing import Preprocessing
from ..models.modeling_base import FilmNetwork
from ..storage import read_json
from .models import configure_model, model_from_config
from .recipe import Recipe


def format_1_model(recipe: Recipe, weights: dict[str, Tensor]) -> FilmNetwork:
    """Format 1 did not record a run's network, so a fine-tune's is one that its weights fit."""
    if not recipe.start_from:
        config = configure_model(recipe).to_dict()
        has_evidence = any(name.startswith("evidence.") for name in weights)
        return model_from_config(config | {"evidence_head": has_evidence})
    shipped = read_json(FORMAT_1_NETWORKS)
    candidates = [shipped[recipe.start_from]] if recipe.start_from in SHIPPED else []
    with suppress(LungXError):
        candidates.append(classifier_config(checkpoint(recipe.start_from)))
    for config in (*candidates, *shipped.values()):
        model = model_from_config(config)
        if _shapes(model.state_dict()) == _shapes(weights):
            return model
    raise LungXError(
        f"this run began from {recipe.start_from}, which is gone or now another network, and "
        "LungX 0.1 did not record its layout: put any checkpoint of that network there"
    )


def _shapes(weights: dict[str, Tensor]) -> dict[str, Any]:
    return {name: values.shape for name, values in weights.items()}


def restore_films(
    collections: list[Collection],
    recipe: Recipe,
    preprocessing: Preprocessing,
    taught: list[str],
    began: pd.DataFrame,
) -> PreparedFilms:
    """The films in the splits that `began` records, though today's rules might choose others."""
    films = decode(collections, recipe, preprocessing, taught)
    table = films.table
    began = _aligned(began, table)
    used = began.split.isin([TRAIN, VALIDATION])
    if (refused := table.index[used & (table.status == "refused")]).size:
        again = decode_rows(collections, table.row[refused].to_numpy(), preprocessing, False)
        found = again.remove_columns("square").to_pandas().set_index(refused)
        found["place"] = range(len(table), len(table) + len(found))
        for column in (
            "status",
            "region",
            "mirrored",
            "quarter_turns",
            "hash",
            "checksum",
            "place",
        ):
            table[column] = pd.concat([table[column].drop(refused), found[column]])
        films.squares = concatenate_datasets([films.squares, again.select_columns("square")])

    read = table.status == "ok"
    if "checksum" in began and (changed := used & read & (began.checksum != table.checksum)).any():
        raise _other_data(f"{table.name[changed].iloc[0]} has changed")
    if (lost := used & ~read).any():
        first = table[lost].iloc[0]
        films.notes.append(
            f"{lost.sum()} of the run's films can no longer be read: {first['name']}"
        )
    table["source"] = began.source
    table["fold"] = began.fold.astype(int) if "fold" in began else 0
    table["split"] = began.split.where(read, LEFT_OUT)
    table["message"] = began.message.where(read, table.message)
    films.training_films = int((began.split == TRAIN).sum())
    return films


def _aligned(began: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`began`, row for row with `table`. Two collections may hold the same name."""
    old, new = (
        pd.MultiIndex.from_arrays([each.name, each.groupby("name").cumcount()])
        for each in (began, table)
    )
    if len(odd := old.symmetric_difference(new)):
        raise _other_data(f"{odd[0][0]} is {'missing' if odd[0] in old else 'new'}")
    began = began.set_index(old).loc[new].set_index(table.index)
    if (relabelled := began.label.astype(int) != table.label).any():
        raise _other_data(f"{table.name[relabelled].iloc[0]} had the other label")
    return began


def _other_data(difference: str) -> LungXError:
    return LungXError(f"the run was started with other data, so it cannot be resumed: {difference}")
