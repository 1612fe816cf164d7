"""The default checkpoint on a fixed sample of real films. Raise a floor when a better one ships."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lungx_hf import RefusedFilm
from lungx_hf.data.collections import load_collection
from lungx_hf.data.label_rules import LabelRules
from lungx_hf.evaluation.metrics import point_metrics
from lungx_hf.evaluation.pointing import pointing
from lungx_hf.evaluation.scoring import score_films, scores_for

FLOORS = {
    "kermany/test": {"auc": 0.985, "accuracy": 0.96},
    "rsna/test": {"auc": 0.935, "recall": 0.92, "pointing": 0.85},
    "outside": {"auc": 0.95, "recall": 0.82, "specificity": 0.925},
}

OTHER_AUCS = {
    "EFFUSION": 0.82, "CARDIOMEGALY": 0.915, "ATELECTASIS": 0.765, "PNEUMOTHORAX": 0.74,
    "MASS": 0.675, "ABNORMAL": 0.755,
}  # fmt: skip


@pytest.mark.parametrize("folder", FLOORS)
def test_it_has_not_got_worse(shared, predictor, folder):
    collection = load_collection(shared / folder)
    scored = score_films(predictor, collection, np.arange(0, len(collection.films), 2))
    assert (scored.status == "ok").all() and scored.correction.isna().all()
    scored = scores_for(scored, "PNEUMONIA")
    threshold = predictor.operating_point.threshold
    found = point_metrics(scored.label.to_numpy(), scored.probability.to_numpy(), threshold)
    if "pointing" in FLOORS[folder]:
        hits = pointing({"default": scored[scored.label == 1]})["hits"]
        found["pointing"] = hits["default"]["value"]
    assert not {name: found[name] for name, floor in FLOORS[folder].items() if found[name] < floor}


def test_the_other_findings_have_not_got_worse(shared, predictor):
    collection = load_collection(shared / "nih/test")
    scored = score_films(predictor, collection, np.arange(len(collection.films)))
    scored = LabelRules.of(predictor.config).apply(scored.query("status == 'ok'"), training=False)
    assert len(scored) >= 0.997 * len(collection.films)
    films = {name: scores_for(scored, name) for name in predictor.findings[1:]}
    found = {name: roc_auc_score(own.label, own.probability) for name, own in films.items()}
    assert not {name: auc for name, auc in found.items() if auc < OTHER_AUCS[name]}


def test_a_childs_pneumonia_is_not_called_a_pneumothorax(shared, predictor):
    results = predictor.score_many(sorted(shared.glob("kermany/test/PNEUMONIA/*"))[::10])
    assert np.mean([each.findings["PNEUMOTHORAX"].present for each in results]) < 0.1


def test_chest_ct_is_refused(shared, predictor):
    results = predictor.score_many(sorted(shared.glob("not-chest/ct_chest/*")))
    assert {type(each) for each in results} == {RefusedFilm}
