import shutil
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

from lungx_hf import (
    LungXError,
    LungXImageProcessor,
    Predictor,
    RefusedFilm,
    UnreadableFilm,
    checkpoint,
    read_film,
)
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.checkpoints.onnx_export import export_onnx
from lungx_hf.models.loading import load_classifier
from tests.support import films
from tests.support.films import CLEAR, FORMS, PNEUMONIA, borderline, chest
from tests.support.runs import ARCHITECTURES


def test_the_borderline_film_can_show_a_difference(predictor):
    assert 0.25 < predictor(borderline()).probability < 0.75


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gets_the_same_probability(predictor, form):
    result = predictor(FORMS[form](borderline()))
    assert result.probability == pytest.approx(predictor(borderline()).probability, abs=0.03)
    assert result.correction is None


@pytest.mark.parametrize("convert", [lambda g: g / 255, lambda g: g.astype(float), torch.tensor])
def test_arrays_of_any_scale_get_the_same_probability(predictor, convert):
    expected = predictor(borderline()).probability
    assert predictor(convert(borderline())).probability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shade", [0, 128, 255])
def test_a_border_changes_neither_probability_nor_place(predictor, shade):
    plain = predictor(borderline())
    framed = predictor(np.pad(borderline(), ((200, 0), (100, 420)), constant_values=shade))
    assert framed.probability == pytest.approx(plain.probability, abs=1e-3)
    assert framed.peak == pytest.approx(
        ((100 + 480 * plain.peak[0]) / 1000, (200 + 400 * plain.peak[1]) / 600)
    )
    assert framed.overlay().size == (640, 384)


@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_negatives_and_sideways_films_are_put_right(predictor, turns, negative):
    upright = predictor(borderline())
    result = predictor(np.rot90(255 - borderline() if negative else borderline(), turns))
    assert result.probability == pytest.approx(upright.probability, abs=1e-3)
    assert result.peak == upright.peak and result.overlay().size == upright.overlay().size
    assert ("negative" in (result.correction or ""), "turned" in (result.correction or "")) == (
        negative,
        turns > 0,
    )


@pytest.mark.parametrize(
    "make",
    [
        films.photo,
        lambda: films.public_dicom("CT_small.dcm"),
        lambda: films.public_dicom("RG3_J2KI.dcm"),
        lambda: films.public_dicom("MR2_UNCR.dcm"),
        lambda: films.dicom(chest(), ViewPosition="LL"),
        lambda: films.dicom(chest(), Modality="CT"),
        lambda: np.random.default_rng(0).random((300, 300)),
    ],
)
def test_other_pictures_are_refused_before_any_model(predictor, trained, make):
    for checked in (predictor, Predictor(trained("qcsa"))):
        with pytest.raises(RefusedFilm, match="frontal chest film"):
            checked(make())
    pixels = LungXImageProcessor.from_pretrained(checkpoint())(make(), return_tensors="pt")
    bare = predictor.torch_engine.model(**pixels).logits[0, 0].sigmoid().item()
    assert Predictor(film_check=False)(make()).probability == pytest.approx(bare, abs=1e-4)


def test_hospital_files(predictor, shared):
    folder = shared / "dicom"
    for name in ("RG2_JLSN", "RG2_JPLL", "RG2_JPLY_fixed", "RG3_J2KI", "CT_small"):
        with pytest.raises(RefusedFilm):
            predictor(folder / f"{name}.dcm")
    assert predictor(folder / "RG1_J2KI.dcm").correction is None
    wrong_tag, right_tag = (
        predictor(folder / "Fake_MONOHR1.dcm"),
        predictor(folder / "siim_chest.dcm"),
    )
    assert "negative" in wrong_tag.correction
    assert wrong_tag.probability == pytest.approx(right_tag.probability, abs=0.01)


def test_a_bad_film_stops_nothing(predictor):
    clear, broken, sick = predictor.score_many([CLEAR, b"junk", PNEUMONIA])
    assert (clear.label, sick.label) == ("NO_PNEUMONIA", "PNEUMONIA")
    assert isinstance(broken, UnreadableFilm)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_engines_agree(name):
    onnx, pytorch = Predictor(name), Predictor(name, engine="torch")
    assert onnx.engine.name == "onnx" and onnx.operating_point == pytorch.operating_point
    assert onnx.operating_point.measured
    sample = [CLEAR, PNEUMONIA, borderline(), chest()]
    maps = [explanation for explanation in onnx.explanations if explanation != "grad-cam"]
    for film, explanation in product(map(read_film, sample), maps):
        ours, theirs = onnx(film, explanation), pytorch(film, explanation)
        assert ours.probability == pytest.approx(theirs.probability, abs=1e-3)
        assert np.allclose(ours.heat, theirs.heat, atol=5e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_an_export_stands_alone_and_is_never_used_for_other_weights(
    trained, architecture, tmp_path
):
    import onnxruntime

    folder = shutil.copytree(trained(architecture), tmp_path / "model")
    model = load_classifier(folder)
    graph = export_onnx(model, folder).read_bytes()
    assert str(films.ROOT).encode() not in graph
    pixels = torch.randn(3, 3, 64, 64)
    [logits] = onnxruntime.InferenceSession(graph).run(["logits"], {"pixel_values": pixels.numpy()})
    assert np.allclose(logits, model(pixels).logits.detach(), atol=1e-3, rtol=1e-3)
    assert Predictor(folder).engine.name == "onnx"

    model.calibration[1] += 2
    model.save_compact(folder)
    assert Predictor(folder).engine.name == "torch"
    with pytest.raises(LungXError, match="no current ONNX export"):
        Predictor(folder, engine="onnx")


def test_a_missing_or_foreign_checkpoint_is_an_error(tmp_path):
    with pytest.raises(LungXError, match="expected a shipped name"):
        Predictor("lungx-maxi")
    shutil.copy(checkpoint() / "config.json", tmp_path)
    with pytest.raises(LungXError, match="is no checkpoint"):
        Predictor(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(LungXError, match="cannot be loaded"):
        Predictor(tmp_path)
    with pytest.raises(LungXError, match="not a LungX classifier"):
        Predictor(checkpoint("film-check"))


def test_a_folder_named_like_a_shipped_model_is_not_passed_over(trained, monkeypatch):
    monkeypatch.chdir(trained("qcsa").parent)
    with pytest.raises(LungXError, match=r"write \./qcsa"):
        Predictor("qcsa")
    assert Predictor("./qcsa").config["image_size"] == 64


def test_the_overlay_keeps_the_films_proportions(predictor):
    width, height = Image.open(PNEUMONIA).size
    assert predictor(PNEUMONIA).overlay().size == (640, round(640 * height / width))
    assert predictor(chest()).overlay(200).size == (175, 200)
