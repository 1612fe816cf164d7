import json
import shutil

import pytest
from huggingface_hub import ModelCard

from lungx_hf import Predictor
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.hub.cards import make_card
from tests.support.films import ROOT


def card_of(model, name):
    predictor = Predictor(model)
    return make_card(predictor.folder, predictor.engine.fingerprint, name)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_committed_cards_are_current(name):
    path = ROOT / "model_cards" / f"{name}.md"
    assert path.read_text("utf-8") == str(card_of(name, name)), "stale: run make figures"
    data = ModelCard.load(path).data
    assert (data.license, data.pipeline_tag) == ("apache-2.0", "image-classification")
    further = ["nih", "covid-qu-ex"] * (name != "qcsa")
    assert set(data.datasets) == {"kermany", "rsna", *further}
    assert len(data.eval_results) == 18 + 24 * (name == "lungx-mini")
    assert bool(data.base_model) == (name != "qcsa")


def test_chexperts_terms_are_named_and_users_words_stay_text(trained, tmp_path):
    folder = shutil.copytree(trained("qcsa"), tmp_path / "model")
    record = json.loads((folder / "training.json").read_text())
    record["sources"] = ["chexpert", "<img src=x>"]
    (folder / "training.json").write_text(json.dumps(record))
    card = card_of(folder, "ada/model")
    assert card.data.license == "other" and "non-commercial research only" in card.text
    assert "<img" not in card.text and "Not measured for these weights" in card.text
