import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import psutil
import pytest
import torch

from lungx_hf import FilmError, LungXError, Predictor
from lungx_hf.checkpoints.locating import SHIPPED
from lungx_hf.explain.overlays import colour_scale
from lungx_hf.models.loading import load_classifier
from tests.support.films import CLEAR, PNEUMONIA, borderline, chest
from tests.support.runs import train_tiny


def colourfulness(image):
    return np.ptp(np.asarray(image).astype(int), axis=2)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_clear_film_has_no_hot_spot_and_a_sick_one_has(name):
    predictor = Predictor(name)
    for explanation in predictor.explanations:
        assert colourfulness(predictor(CLEAR, explanation).overlay()).max() == 0
        assert colourfulness(predictor(PNEUMONIA, explanation).overlay()).max() > 40


def test_the_peak_is_where_the_overlay_is_painted(predictor):
    result = predictor(PNEUMONIA)
    painted = colourfulness(result.overlay())
    x, y = result.peak
    assert painted[int(y * painted.shape[0]), int(x * painted.shape[1])] > 40
    assert painted[:10, :10].max() == 0


@pytest.mark.parametrize("mode", [nullcontext, torch.no_grad, torch.inference_mode])
def test_grad_cam_ignores_the_callers_mode_and_leaves_the_model_alone(predictor, mode):
    with mode():
        fresh = Predictor()
        heat = fresh(PNEUMONIA, "grad-cam").heat
    model = fresh.torch_engine.model
    assert heat.max() > 0.5 and np.allclose(heat, predictor(PNEUMONIA, "grad-cam").heat, atol=1e-5)
    assert not model.training
    assert all(p.grad is None and not p.requires_grad for p in model.parameters())


@pytest.mark.parametrize("explanation", ["grad-cam", "evidence"])
def test_a_head_of_zero_weights_gives_an_empty_map(trained, tmp_path, explanation):
    model = load_classifier(trained("lungx"))
    for parameter in (*model.head.parameters(), *model.evidence.parameters()):
        parameter.data.zero_()
    model.save_pretrained(tmp_path)
    result = Predictor(tmp_path)(PNEUMONIA, explanation)
    assert (result.heat == 0).all() and result.peak is None


def test_an_untrained_evidence_head_is_never_shown(hospital, tmp_path):
    predictor = Predictor(train_tiny("qcsa", hospital, tmp_path / "run", evidence_weight=0))
    assert predictor(CLEAR).explanation == "grad-cam"
    with pytest.raises(LungXError, match="no explanation 'evidence': expected one of grad-cam"):
        predictor(CLEAR, "evidence")


def test_200_overlays_from_several_threads(predictor):
    jobs = [
        (film, how) for film in (borderline(), chest(), b"junk") for how in ("grad-cam", "evidence")
    ]

    def heat(job):
        try:
            return predictor(*job).heat
        except FilmError:
            return np.zeros(1)

    def memory():
        gc.collect()
        return psutil.Process().memory_info().rss

    expected = [heat(job) for job in jobs]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(heat, jobs * 4))
        before = memory()
        for index, found in enumerate(pool.map(heat, jobs * 34)):
            assert np.allclose(found, expected[index % len(jobs)], atol=1e-5)
    assert memory() - before < 150e6
    modules = predictor.torch_engine.model.modules()
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in modules)


def test_the_colour_scale_can_be_read_without_colour():
    assert (np.diff(colour_scale(17)[:, :3] @ [0.299, 0.587, 0.114]) > 0).all()
