import numpy as np
import pytest
from scipy.stats import binomtest

from lungx_hf.evaluation.intervals import Bootstrap, auc_variance, predictive_values
from lungx_hf.evaluation.metrics import estimate_metrics, weighted_metrics
from lungx_hf.evaluation.thresholds import Scores, operating_point
from scripts.coverage import coverage


@pytest.mark.parametrize(("found", "sick"), [(4, 4), (0, 4), (19, 20), (150, 300)])
def test_sensitivity_has_wilsons_interval(found, sick):
    labels = np.r_[np.ones(sick), np.zeros(9)]
    scores = (np.arange(len(labels)) < found).astype(float)
    recall = estimate_metrics(labels, scores, 0.5, np.arange(len(labels)))["recall"]
    wilson = binomtest(found, sick).proportion_ci(method="wilson")
    assert (recall["low"], recall["high"]) == pytest.approx(tuple(wilson), abs=0.04 / sick**0.5)


def test_no_interval_has_no_width():
    labels, patients = np.r_[np.ones(4), np.zeros(4)], np.arange(8)
    for estimate in estimate_metrics(labels, labels, 0.5, patients).values():
        assert estimate["low"] < 0.8 and estimate["value"] == estimate["high"] == 1

    def twice(weights):
        return dict.fromkeys("ab", weighted_metrics(labels, labels, 0.5, weights)["auc"])

    both = Bootstrap(twice, dict.fromkeys("ab", auc_variance(4, 4)), patients).difference("a", "b")
    assert both["low"] < -0.2 and both["value"] == 0 and both["high"] > 0.2


@pytest.mark.parametrize("noise", [0.01, 1])
def test_copies_of_a_patient_do_not_narrow_an_interval(noise):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    scores = labels + rng.normal(0, noise, 400)

    def widths(copies):
        films = [np.tile(each, copies) for each in (labels, scores, np.arange(400))]
        found = estimate_metrics(films[0], films[1], 0.5, films[2])
        return [found[name]["high"] - found[name]["low"] for name in ("accuracy", "recall", "auc")]

    assert widths(3) == pytest.approx(widths(1), rel=0.12)


def test_so_many_more_films_halve_wilsons_intervals():
    labels, scores = np.repeat([1, 0], [40, 60]), np.repeat([1.0, 0, 1, 0], [38, 2, 18, 42])
    point = operating_point(Scores(scores, labels, np.ones(100), np.arange(100)), 0.5, 0.4, "")

    def width(right, films):
        return np.ptp(binomtest(round(right), round(films)).proportion_ci(method="wilson"))

    growth = 1 + point.more_films / 100
    ratios = [width(k * growth, n * growth) / width(k, n) for k, n in ((38, 40), (42, 60))]
    assert max(ratios) == pytest.approx(0.5, abs=0.01)
    assert point.specificity_interval == pytest.approx([0.575, 0.801], abs=0.01)


def test_predictive_values_follow_bayes_rule_and_survive_perfect_scores():
    def share(value, low, high):
        return {"value": value, "low": low, "high": high}

    # Of 1,000 films, 20 have it: 18 flagged, and so are 196 of the other 980.
    found = predictive_values(share(0.9, 0.9, 0.9), share(0.8, 0.7, 0.9), 0.02)
    assert found["precision"] == pytest.approx(share(18 / 214, 18 / 312, 18 / 116))
    assert found["npv"] == pytest.approx(share(784 / 786, 686 / 688, 882 / 884))
    perfect = predictive_values(share(1, 0.8, 1), share(1, 0.8, 1), 0.02)["precision"]
    assert perfect["low"] < 0.1 and perfect["value"] == perfect["high"] == 1
    assert predictive_values(share(0, 0, 0.2), share(1, 0.8, 1), 0.02)["precision"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("films", "each"), [(30, 1), (300, 1), (30, 3), (300, 3)])
def test_the_intervals_cover_the_truth(films, each):
    covered = coverage(films, each, trials=600)
    # Thirty films allow so few outcomes that an interval may have to err on the wide side.
    ceiling = 0.995 if films == 30 else 0.98
    assert not {name: share for name, share in covered.items() if not 0.92 <= share <= ceiling}
