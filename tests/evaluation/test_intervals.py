import numpy as np
import pytest
from scipy.stats import binomtest

from lungx_hf.evaluation.intervals import Bootstrap, auc_variance
from lungx_hf.evaluation.metrics import estimate_metrics, weighted_metrics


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
