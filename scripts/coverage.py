"""How often the 95% intervals hold the truth, on simulated films whose truth is known."""

from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import norm

from lungx_hf.evaluation.metrics import estimate_metrics
from lungx_hf.evaluation.paired import Answers, differences

from .sections import table

_SHIFTS, _THRESHOLD = (1.8, 1.4), 0.8  # Two models' scores are normal, and so much higher if sick.
_SHARED = 0.5  # The share of the noise that a patient's films have in common, and the two models.
_TITLES = {"recall": "sensitivity", "specificity": "specificity", "auc": "AUC"}


def coverage(films: int, each: int, trials: int) -> dict[str, float]:
    random, held = np.random.default_rng([films, each]), Counter[str]()
    patients = np.arange(films) // each
    labels = patients % 2
    first, second = (
        {"recall": norm.cdf(s - _THRESHOLD), "specificity": norm.cdf(_THRESHOLD)}
        | {"auc": norm.cdf(s / 2**0.5)}
        for s in _SHIFTS
    )

    def mixed(common: np.ndarray, own: np.ndarray) -> np.ndarray:
        return np.asarray(_SHARED**0.5 * common + (1 - _SHARED) ** 0.5 * own)

    def noise() -> np.ndarray:
        return mixed(random.normal(size=films)[patients], random.normal(size=films))

    for _ in range(trials):
        common = noise()
        a, b = (Answers(s * labels + mixed(common, noise()), _THRESHOLD) for s in _SHIFTS)
        alone, paired = estimate_metrics(labels, *a, patients), differences(labels, a, b, patients)
        for name, title in _TITLES.items():
            for row, found, truth in (
                (title[0].upper() + title[1:], alone[name], first[name]),
                (f"Difference in {title}", paired[name], first[name] - second[name]),
            ):
                held[row] += bool(found and found["low"] <= truth <= found["high"])
    return {row: held[row] / trials for row in sorted(held, key=lambda row: "Diff" in row)}


def coverage_table(data: Path, out: Path) -> str:
    columns = {
        f"{films} films of {films // each} patients": coverage(films, each, 1000)
        for films in (30, 300)
        for each in (1, 3)
    }
    rows = [
        [row, *(f"{column[row]:.1%}" for column in columns.values())]
        for row in next(iter(columns.values()))
    ]
    return table(["", *columns], rows)
