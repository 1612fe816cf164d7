"""Scoring each model on the findings that it shares with a collection."""

import time
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data.label_rules import LabelRules
from ..data.schema import Collection, findings_in, labels_for
from ..errors import LungXError
from ..inference.predictor import Predictor
from ..sources import SOURCES, title_of
from .scoring import score_films, scores_for
from .selection import TEST_SPLIT, Exposure, choose_films
from .summary import TOGETHER


@dataclass
class Candidate:
    """A model under test, and how long it has taken over how many films."""

    predictor: Predictor
    exposure: Exposure
    films: int = 0
    seconds: float = 0


@dataclass
class Trial:
    """A collection's chosen films, scored by each model for each finding."""

    name: str
    title: str
    selection: str
    collection: Collection | None = None
    notes: list[str] = field(default_factory=list)
    scores: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)


def run_trial(
    name: str,
    title: str | None,
    collection: Collection,
    candidates: dict[str, Candidate],
    wanted: list[str],
) -> Trial:
    table = collection.table()
    rows, selection = choose_films(collection, [each.exposure for each in candidates.values()])
    if not title and len(sources := set(table.source)) == 1 and sources <= SOURCES.keys():
        title = title_of(*sources)
    trial = Trial(name, title or name, selection, collection, list(collection.notes))
    for model, candidate in candidates.items():
        predictor, rules = candidate.predictor, LabelRules.of(candidate.predictor.config)
        if not (findings := shared_findings(predictor, table.iloc[rows], wanted)):
            trial.notes.append(f"{name}: {model} reports none of its findings")
            continue
        started = time.perf_counter()
        scored = score_films(predictor, collection, rows)
        candidate.seconds += time.perf_counter() - started
        candidate.films += len(rows)
        if not (scored.status == "ok").any():
            first = f"{scored.name.iloc[0]}: {scored.message.iloc[0]}"
            raise LungXError(
                f"none of the {len(rows)} films of {name} got a score; the first: {first}"
            )
        scored = candidate.exposure.fairly(rules.apply(scored, training=False))
        for finding in findings:
            if ((own := scores_for(scored, finding)).status == "ok").any():
                trial.scores[model, finding] = own
                if unknown := len(scored) - len(own):
                    trial.notes.append(
                        f"{name}: {finding} is unknown for {unknown} films, which are not counted"
                    )
    if not trial.scores:
        raise LungXError(
            f"{name} has labels for {', '.join(findings_in(table))}, and none for "
            f"{', '.join(wanted) or 'a finding of these models'}"
        )
    trial.notes = list(dict.fromkeys(trial.notes))
    return trial


def shared_findings(predictor: Predictor, table: pd.DataFrame, wanted: list[str]) -> list[str]:
    """In the model's order. One that only a rule supplies needs both classes, and to be no copy."""
    own, ruled = findings_in(table), LabelRules.of(predictor.config).apply(table, training=False)

    def adds_something(name: str) -> bool:
        labels = labels_for(ruled, name)
        copied = any(np.array_equal(labels, labels_for(ruled, other)) for other in own)
        return {0, 1} <= set(labels) and not copied

    named = {*own, *wanted} & set(findings_in(ruled))
    shared = [name for name in predictor.findings if name in named or adds_something(name)]
    return [name for name in wanted if name in shared] if wanted else shared


def together(trials: list[Trial]) -> Trial | None:
    """The test splits as one, for each finding that all of them know."""
    tests = [trial for trial in trials if trial.selection == TEST_SPLIT]
    if len(tests) < 2:
        return None
    scores = {
        key: pd.concat([t.scores[key].assign(origin=t.name) for t in tests], ignore_index=True)
        for key in tests[0].scores
        if all(key in trial.scores for trial in tests)
    }
    selection = f"the test splits of {' and '.join(trial.name for trial in tests)}"
    return Trial(TOGETHER, TOGETHER.capitalize(), selection, scores=scores) if scores else None
