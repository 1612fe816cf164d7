"""The default checkpoint on a fixed sample of real films. Raise a floor when a better one ships."""

import numpy as np
import pytest

from lungx_hf.data.collections import load_collection
from lungx_hf.evaluation.metrics import point_metrics
from lungx_hf.evaluation.pointing import pointing
from lungx_hf.evaluation.scoring import score_films, scores_for

FLOORS = {
    "kermany/test": {"auc": 0.985, "accuracy": 0.96},
    "rsna/test": {"auc": 0.92, "recall": 0.92, "pointing": 0.83},
    "outside": {"auc": 0.95, "recall": 0.82, "specificity": 0.925},
}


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
