"""What no longer holds is not shown, and what is too new is not read."""

import json
import shutil

import pytest
import torch
from transformers import pipeline

from lungx_hf import LungXError, LungXPipeline, Predictor, QCSAForImageClassification, checkpoint
from lungx_hf.hub.cards import make_card
from lungx_hf.hub.model_repo import write_model_repo
from tests.support.films import CLEAR, ROOT
from tests.support.runs import train_tiny


def change(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.fixture(params=["as shipped", "saved again"])
def qcsa(request, tmp_path):
    if request.param == "as shipped":
        return shutil.copytree(checkpoint("qcsa"), tmp_path / "model")
    QCSAForImageClassification.from_pretrained(checkpoint("qcsa")).save_pretrained(
        tmp_path / "model"
    )
    shutil.copy(checkpoint("qcsa") / "evaluation.json", tmp_path / "model")
    return tmp_path / "model"


def card(folder):
    return make_card(folder, Predictor(folder).engine.fingerprint, "ada/model").text


@pytest.mark.parametrize("fields", [{"image_size": 256}, {"crop_fraction": 1.0}])
def test_other_preprocessing_is_not_measured(qcsa, fields, tmp_path):
    assert Predictor(qcsa).operating_point.measured and "Not measured" not in card(qcsa)
    overridden = QCSAForImageClassification.from_pretrained(qcsa, **fields)
    assert not overridden.operating_points()["PNEUMONIA"].measured
    change(qcsa / "config.json", **fields)
    assert Predictor(qcsa)(CLEAR).threshold == 0.5 and "Not measured" in card(qcsa)
    write_model_repo(qcsa, "ada/model", tmp_path / "repo")
    assert not Predictor(tmp_path / "repo").operating_point.measured
    assert not (tmp_path / "repo/evaluation.json").exists()


def test_bfloat16_keeps_the_threshold_until_the_weights_really_change():
    folder, threshold = checkpoint("qcsa"), Predictor("qcsa").operating_point.threshold
    pipe = pipeline(
        "image-classification", folder, pipeline_class=LungXPipeline, dtype=torch.bfloat16
    )
    assert pipe.operating_points["PNEUMONIA"].threshold == threshold != 0.5
    assert pipe(CLEAR)[0]["label"] == "NO_PNEUMONIA"
    cast = QCSAForImageClassification.from_pretrained(folder).to(torch.bfloat16)
    assert cast.operating_points()["PNEUMONIA"].threshold == threshold
    cast.head[1].weight.data *= 2
    assert not cast.operating_points()["PNEUMONIA"].measured


@pytest.mark.parametrize("record", ["config.json", "training.json", "evaluation.json"])
def test_a_newer_checkpoint_asks_for_a_newer_lungx(tmp_path, record):
    folder = shutil.copytree(checkpoint("qcsa"), tmp_path / "model")
    change(folder / record, format=99)
    with pytest.raises(LungXError, match=rf"{record} has format 99.*install a newer LungX"):
        Predictor(folder)
    if record == "config.json":
        with pytest.raises(LungXError, match="install a newer LungX"):
            QCSAForImageClassification.from_pretrained(folder)


@pytest.mark.parametrize("record", ["run.json", "state.pt"])
def test_a_newer_run_asks_for_a_newer_lungx(trained, hospital, tmp_path, record):
    folder = shutil.copytree(trained("qcsa"), tmp_path / "run")
    if record == "run.json":
        change(folder / record, format=99)
    else:
        torch.save({"format": 99}, folder / record)
    with pytest.raises(LungXError, match="install a newer LungX"):
        train_tiny("qcsa", hospital, folder, resume=True)


def test_the_files_that_travel_are_flat_and_have_names_of_their_own(tmp_path):
    QCSAForImageClassification.from_pretrained(checkpoint("qcsa")).save_pretrained(tmp_path)
    for path in tmp_path.glob("*.py"):
        assert "from .." not in path.read_text().partition('"""\n')[2]
        travelling = [f"{folder}/{path.name}" for folder in (".", "films", "checkpoints", "models")]
        assert sum((ROOT / "lungx_hf" / name).exists() for name in travelling) == 1
