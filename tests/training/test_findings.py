"""Teaching any finding, and what each interface then says."""

import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.utils.data import default_collate
from transformers import pipeline

from lungx_hf import LungXError, LungXPipeline, Predictor
from lungx_hf.checkpoints.onnx_export import export_onnx
from lungx_hf.checkpoints.records import read_training
from lungx_hf.data.collections import load_collection
from lungx_hf.data.dice import DICE
from lungx_hf.data.preparation import prepare
from lungx_hf.data.sampling import Films
from lungx_hf.demo import views
from lungx_hf.evaluation.evaluate import evaluate
from lungx_hf.evaluation.site_calibration import calibrate_for_site
from lungx_hf.evaluation.thresholds import Target
from lungx_hf.films.preprocessing import Preprocessing
from lungx_hf.hub.cards import make_card
from lungx_hf.models.loading import load_classifier
from lungx_hf.training.models import build_model
from lungx_hf.training.objectives import Findings
from lungx_hf.training.recipe import load_recipe
from lungx_hf.training.run import train
from tests.support import films
from tests.support.runs import run, tiny_recipe, train_tiny

NAMES = ["PNEUMONIA", "EFFUSION", "MASS", "ANY"]


@pytest.fixture(scope="module")
def other_ward(tmp_path_factory):
    return films.write_ward(tmp_path_factory.mktemp("data") / "other", 60, 4000)


def test_an_unknown_label_gives_no_gradient(ward):
    recipe = tiny_recipe("qcsa")
    prepared = prepare([load_collection(ward)], recipe, Preprocessing(64))
    unsure = np.flatnonzero(["MASS" not in labels for labels in prepared.table.labels])[:4]
    batch = default_collate([Films(prepared, unsure)[index] for index in range(4)])
    batch |= {"dice": torch.rand(4, DICE), "offset": torch.zeros(4, 2)}
    model = build_model(recipe, prepared.findings, lungs=True)
    Findings(recipe, Preprocessing(64), prepared.findings).train_step(model, batch)[0].backward()
    assert prepared.findings == NAMES[:3] and model.lungs.weight.grad.any()
    for layer in model.finding_layers():
        assert layer.weight.grad.flatten(1).any(1).tolist() == [True, True, False]


def test_each_finding_is_learnt_and_an_unknown_label_enters_no_figure(
    several, other_ward, tmp_path
):
    report = evaluate([several], [str(other_ward)], tmp_path, all_explanations=False)
    results, rows = (
        {r["finding"]: r for r in report["results"]},
        pd.read_csv(tmp_path / "predictions.csv"),
    )
    assert list(results) == NAMES and (results["MASS"]["films"], results["EFFUSION"]["films"]) == (
        45,
        60,
    )
    for name, result in results.items():
        own = rows[rows.finding == name]
        assert result["metrics"]["auc"]["value"] == pytest.approx(
            roc_auc_score(own.truth == name, own.probability)
        )
    assert results["EFFUSION"]["metrics"]["auc"]["value"] > 0.9
    assert results["EFFUSION"]["pointing"]["films"] == 30 and results["MASS"]["pointing"] is None
    assert all(name in (tmp_path / "report.html").read_text() for name in NAMES)


def test_every_interface_gives_each_findings_number(several, other_ward, tmp_path):
    folder, film = shutil.copytree(several, tmp_path / "model"), other_ward / "3.png"
    result = Predictor(folder)(film)
    expected = {name: pytest.approx(f.probability, abs=1e-3) for name, f in result.findings.items()}
    answer = pipeline("image-classification", folder, pipeline_class=LungXPipeline)(film)
    assert {e["label"] for e in answer[:2]} == {"PNEUMONIA", "NO_PNEUMONIA"}
    assert {e["label"]: e["score"] for e in answer if e["label"] in NAMES} == expected

    export_onnx(load_classifier(folder), folder)
    outputs = ["--csv", "rows.csv", "--embeddings", "vectors.parquet", "--overlays", "out"]
    command = ["lungx", "predict", film, "--model", folder, "--json", "--finding", "effusion"]
    row = json.loads(run(*command, *outputs, cwd=tmp_path).stdout)
    assert {name: each["probability"] for name, each in row["findings"].items()} == expected
    effusion, region = row["findings"]["EFFUSION"], result.findings["EFFUSION"].regions[0]
    assert effusion["present"] and row["model"] == "model" and region.words == "right lower zone"
    assert effusion["regions"][0] == {
        "box": pytest.approx(region.box, abs=0.02),
        "side": "right",
        "zone": "lower",
    }
    [cells] = csv.DictReader((tmp_path / "rows.csv").open())
    assert float(cells["MASS_probability"]) == expected["MASS"] and list(cells)[8] == "message"
    [vector] = pd.read_parquet(tmp_path / "vectors.parquet").itertuples()
    assert vector.file == str(film) and np.allclose(vector.embedding, result.embedding, atol=1e-3)
    [overlay] = [films.Image.open(path) for path in (tmp_path / "out").iterdir()]
    assert np.abs(np.asarray(overlay, int) - result.overlay(finding="EFFUSION")).mean() < 0.1
    refused = run(*command, "--embeddings", "rows.csv", cwd=tmp_path, check=False)
    assert "holds no earlier embeddings" in refused.stderr


def test_grad_cam_is_for_each_finding(several, other_ward):
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    from lungx_hf.inference.torch_engine import TorchEngine, _Logits

    pixels, model = (
        np.random.default_rng(0).normal(size=(1, 3, 64, 64)).astype("f4"),
        load_classifier(several),
    )
    ours = TorchEngine(several, "cpu").grad_cam(pixels)[0]
    with GradCAM(_Logits(model), [model.cam_layer()]) as cam:
        stock = [cam(torch.from_numpy(pixels), [ClassifierOutputTarget(n)])[0] for n in range(4)]
    assert np.allclose(ours, stock, atol=1e-3) and not np.allclose(stock[0], stock[1], atol=0.1)


def test_a_fine_tune_says_its_own_finding_everywhere_and_the_kept_one_is_not_calibrated(
    trained, tmp_path
):
    for index in range(24):
        films.write_film(
            tmp_path / "films" / ("NORMAL", "Tuberculosis")[index % 2] / f"{index}.png",
            600 + index,
            index % 2,
        )
    folder = train_tiny(
        "qcsa", tmp_path / "films", tmp_path / "tb", start_from=str(trained("qcsa")), model={}
    )
    predictor = Predictor(folder)
    measured = {name: point.measured for name, point in predictor.operating_points.items()}
    assert list(measured.items()) == [("TUBERCULOSIS", True), ("PNEUMONIA", False)]
    result = predictor(films.PNEUMONIA)
    report = evaluate([folder, "qcsa"], [str(tmp_path / "films")], tmp_path / "out")
    assert result.label.endswith("TUBERCULOSIS") and [r["finding"] for r in report["results"]] == [
        "TUBERCULOSIS"
    ]
    assert LungXPipeline(load_classifier(folder))(films.PNEUMONIA)[0]["label"] == result.label
    assert "probability of tuberculosis" in views.reading(result, predictor, "film")
    card = make_card(folder, predictor.engine.fingerprint, "ada/tb")
    assert "labelled TUBERCULOSIS from" in card.text and "| PNEUMONIA | Not calibrated" in card.text


def test_calibrating_refits_the_findings_that_it_can_and_keeps_the_rest(
    several, other_ward, tmp_path
):
    points, notes = calibrate_for_site(
        several, [str(other_ward)], tmp_path / "new", Target("sensitivity", 0.9)
    )
    old, new = Predictor(several), Predictor(tmp_path / "new")
    assert {"PNEUMONIA", "EFFUSION"} <= points.keys() and any(
        "too few films for MASS" in n for n in notes
    )
    assert new.operating_points == old.operating_points | points
    assert (
        new(films.CLEAR).findings["MASS"].probability
        == old(films.CLEAR).findings["MASS"].probability
    )


def test_a_label_that_means_something_else_than_in_training_is_flagged(tmp_path):
    rows = ["Image Index,Finding Labels,Patient ID"]
    for index in range(4):
        films.write_film(tmp_path / f"nih/{index}.png", index)
        rows.append(f"{index}.png,{('No Finding', 'Pneumonia')[index % 2]},{index}")
    (tmp_path / "nih/Data_Entry_2017.csv").write_text("\n".join(rows))
    [result] = evaluate(["qcsa"], [str(tmp_path / "nih")], tmp_path / "out")["results"]
    assert any(
        "PNEUMONIA means a mention" in flag and "an opacity" in flag for flag in result["flags"]
    )
    (tmp_path / "nih/Data_Entry_2017.csv").write_text("file,Mass\n0.png,1")
    with pytest.raises(LungXError, match="labels for MASS, and none for a finding of these models"):
        evaluate(["qcsa"], [str(tmp_path / "nih")], tmp_path / "out")


@pytest.mark.slow
def test_four_real_collections_train_together_with_their_masks(shared, tmp_path):
    changes = {"max_steps": 3, "lung_masks": str(shared / "lungs"), "model.image_size": 64}
    data = [str(shared / name) for name in ("kermany", "rsna", "nih", "effusion")]
    train(load_recipe("qcsa", changes | {"findings": []}), data, tmp_path)
    predictor, taught_by = Predictor(tmp_path), read_training(tmp_path)["taught_by"]
    assert len(predictor.findings) >= 13 and predictor(films.CLEAR).lungs is not None
    assert taught_by["EFFUSION"] == ["effusion", "nih"] and taught_by["MASS"] == ["nih"]
