import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from lungx_hf import QCSAConfig, QCSAForImageClassification
from lungx_hf.evaluation.calibration import calibrate, fit_scale_and_shift
from lungx_hf.evaluation.metrics import calibration_bins, calibration_error, point_metrics
from lungx_hf.evaluation.thresholds import Scores, Target, threshold_for

seeds = st.integers(0, 2**31)


def sample(seed, count=60, digits=1):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(0, 2, count)]
    scores = np.r_[0.9, 0.1, expit(rng.normal(2 * labels[2:] - 1)).round(digits)]  # With ties.
    return labels, scores, np.r_[1, 1, rng.integers(0, 4, count)].astype(float)


@given(seeds, st.sampled_from([0.2, 0.5, 0.77]), st.integers(1, 6))
def test_metrics_agree_with_scikit_learn(seed, threshold, digits):
    labels, scores, weights = sample(seed, digits=digits)
    called, weighted = scores >= threshold, {"sample_weight": weights}
    assert point_metrics(labels, scores, threshold, weights) == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, called, **weighted),
            "precision": sk.precision_score(labels, called, **weighted),
            "recall": sk.recall_score(labels, called, **weighted),
            "specificity": sk.recall_score(labels, called, pos_label=0, **weighted),
            "npv": sk.precision_score(labels, called, pos_label=0, **weighted),
            "balanced_accuracy": sk.balanced_accuracy_score(labels, called, **weighted),
            "f1": sk.f1_score(labels, called, **weighted),
            "auc": sk.roc_auc_score(labels, scores, **weighted),
            "average_precision": sk.average_precision_score(labels, scores, **weighted),
        }
    )


@given(seeds)
def test_calibration_bins_agree_with_scikit_learn(seed):
    labels, scores, _ = sample(seed, digits=12)
    labels, scores = labels[2:], scores[2:]
    observed, predicted = calibration_curve(labels, scores, n_bins=10)
    bins = calibration_bins(labels, scores)
    assert [b["observed"] for b in bins] == pytest.approx(observed)
    expected = np.average(np.abs(observed - predicted), weights=[b["films"] for b in bins])
    assert calibration_error(labels, scores) == pytest.approx(expected)


def test_one_class_has_no_auc():
    metrics = point_metrics(np.ones(3), np.array([0.2, 0.6, 0.9]), 0.5)
    assert (metrics["auc"], metrics["specificity"], metrics["recall"]) == (None, None, 2 / 3)


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, 20_000)
    labels = (rng.random(len(true)) < expit(true)).astype(int)
    assert fit_scale_and_shift((true + 1) / 2, labels, np.ones(len(true))) == pytest.approx(
        [2, -1], abs=0.1
    )


@given(seeds, st.floats(0.05, 1))
def test_the_threshold_is_the_highest_that_gives_the_sensitivity(seed, wanted):
    labels, scores, weights = sample(seed, digits=2)
    threshold = threshold_for(Target("sensitivity", wanted), scores, labels, weights)
    just_higher = scores[scores >= threshold].min() + 1e-9
    assert point_metrics(labels, scores, threshold, weights)["recall"] >= wanted - 1e-8
    assert point_metrics(labels, scores, just_higher, weights)["recall"] < wanted


@given(seeds, st.floats(0.05, 1))
def test_the_threshold_is_the_lowest_that_gives_the_specificity(seed, wanted):
    labels, scores, weights = sample(seed, digits=9)
    threshold = threshold_for(Target("specificity", wanted), scores, labels, weights)
    just_lower = scores[scores < threshold].max()
    assert point_metrics(labels, scores, threshold, weights)["specificity"] >= wanted - 1e-8
    assert point_metrics(labels, scores, just_lower, weights)["specificity"] < wanted


def test_calibrate_stores_a_fit_to_the_raw_logits_and_what_its_threshold_achieves():
    rng = np.random.default_rng(0)
    true = rng.normal(0, 2, 6000)
    labels, weights = (rng.random(len(true)) < expit(true)).astype(int), np.ones(len(true))
    model, raw = QCSAForImageClassification(QCSAConfig()), (true + 1) / 2
    model.calibration.copy_(torch.tensor([3.0, 5.0]))  # From an earlier calibration.
    scores = Scores(3 * raw + 5, labels, weights, np.arange(len(raw)))
    point = calibrate(model, "PNEUMONIA", scores, Target("sensitivity", 0.9), "these")
    scale, shift = model.calibration.tolist()
    called = expit(scale * raw + shift) >= point.threshold
    assert (scale, shift) == pytest.approx((2, -1), abs=0.1)
    assert (
        point.sensitivity
        == pytest.approx(called[labels == 1].mean())
        == pytest.approx(0.9, abs=1e-3)
    )
    assert point.specificity == pytest.approx(1 - called[labels == 0].mean())

    # Three times the weight on the sick films raises the odds threefold.
    scores = scores._replace(values=scale * raw + shift, weights=1 + 2.0 * labels)
    point = calibrate(model, "PNEUMONIA", scores, None, "these")
    assert model.calibration[1].item() == pytest.approx(shift + np.log(3), abs=0.05)
    assert (point.threshold, point.prevalence) == (0.5, pytest.approx(0.75, abs=0.01))
