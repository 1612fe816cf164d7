from io import BytesIO

import numpy as np
import pydicom
import pytest
import torch
from transformers import AutoImageProcessor, AutoModelForImageClassification, pipeline

from lungx_hf import LungXPipeline, Predictor, checkpoint
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.explain.explanations import to_heat
from tests.support.films import CLEAR, PNEUMONIA, borderline, dicom, photo, write_forms
from tests.support.runs import ARCHITECTURES


def pneumonia(answer):
    return next(entry for entry in answer if entry["label"] == "PNEUMONIA")


@pytest.fixture(scope="module")
def pipe():
    return pipeline("image-classification", checkpoint("lungx-mini"), pipeline_class=LungXPipeline)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_way_of_loading_gives_the_predictors_number(name):
    folder, expected = checkpoint(name), Predictor(name)(PNEUMONIA).probability
    inputs = AutoImageProcessor.from_pretrained(folder)(PNEUMONIA, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForImageClassification.from_pretrained(folder)(**inputs).logits
    pipe = pipeline("image-classification", folder, trust_remote_code=True)
    sick, clear = pipe([str(PNEUMONIA), str(CLEAR)])
    assert logits[0, 0].sigmoid().item() == pytest.approx(expected, abs=1e-3)
    assert sick[0] == {"label": "PNEUMONIA", "score": pytest.approx(expected, abs=1e-3)}
    assert [entry["label"] for entry in clear[:2]] == ["NO_PNEUMONIA", "PNEUMONIA"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("threshold", "first"), [(0.0, "PNEUMONIA"), (1.1, "NO_PNEUMONIA")])
def test_the_stored_threshold_chooses_the_first_label(trained, architecture, threshold, first):
    model = AutoModelForImageClassification.from_pretrained(trained(architecture))
    model.config.operating_point["threshold"] = threshold
    answer = LungXPipeline(model)(CLEAR)
    assert answer[0]["label"] == first and sum(e["score"] for e in answer) == pytest.approx(1)


def test_a_batch_of_forms_scores_alike(pipe, predictor, tmp_path):
    answers = pipe(write_forms(tmp_path, borderline()), batch_size=3)
    scores = [pneumonia(answer)["score"] for answer in answers]
    assert scores == pytest.approx([predictor(borderline()).probability] * 7, abs=1e-3)


def test_a_pydicom_dataset_is_one_film(pipe):
    file = dicom(borderline())
    assert pipe(pydicom.dcmread(BytesIO(file))) == pipe(file)


def test_the_film_check_runs(pipe):
    with pytest.raises(ValueError, match="frontal chest film"):
        pipe(photo())
    assert len(pipe(photo(), film_check=False, top_k=1)) == 1
    assert "negative" in pipe(255 - borderline())[0]["correction"]


def test_it_returns_the_evidence_map(pipe, predictor):
    entry, result = pneumonia(pipe(PNEUMONIA, return_evidence=True)), predictor(PNEUMONIA)
    heat = to_heat("evidence", entry["evidence"], result.probability, result.threshold)
    assert np.allclose(heat, result.heat, atol=1e-3) and entry["region"] == result.region


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_bad_film_in_a_list_is_named_by_its_place_or_kept_in_it(pipe, batch_size):
    sources = [CLEAR, photo(), b"junk", PNEUMONIA]
    with pytest.raises(ValueError, match=r"index 1: .*frontal chest film.*keep_going"):
        pipe(sources, batch_size=batch_size)
    clear, refused, broken, sick = pipe(sources, batch_size=batch_size, keep_going=True)
    assert (clear[0]["label"], sick[0]["label"]) == ("NO_PNEUMONIA", "PNEUMONIA")
    assert "frontal" in str(refused) and "not a DICOM" in str(broken)
