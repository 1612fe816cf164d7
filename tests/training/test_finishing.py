"""Helper findings, mixed scores, the budget of false alarms, and taught gates."""

import numpy as np
import pandas as pd
import pytest
import torch

from lungx_hf import Predictor
from lungx_hf.checkpoints.onnx_export import export_onnx
from lungx_hf.models.heads import with_findings
from lungx_hf.models.loading import load_classifier
from lungx_hf.models.modeling_classifier import strongest_cells
from lungx_hf.sources import adults_only
from lungx_hf.storage import read_json, write_json
from lungx_hf.training.finishing import final_network, fit_operating_points
from lungx_hf.training.fitting import Run
from lungx_hf.training.losses import gate_loss
from lungx_hf.training.models import build_model, build_optimizer
from lungx_hf.training.parent import Parent
from tests.support import films
from tests.support.runs import tiny_recipe, train_tiny

NAMES = ["PNEUMONIA", "EFFUSION", "MASS"]


def test_a_score_mixes_maps_and_survives_a_new_order_of_findings():
    recipe = tiny_recipe(
        "qcsa", helper_findings=["mass"], scores={"pneumonia": {"logit": 2, "effusion": 0.5}}
    )
    plain, pixels = build_model(recipe, NAMES).eval(), torch.randn(2, 3, 64, 64)
    before, mixed = plain(pixels), final_network(plain, recipe, NAMES)
    expected = before.logits[:, :2].clone()
    expected[:, 0] = 2 * expected[:, 0] + 0.5 * strongest_cells(before.evidence_logits)[:, 1]
    assert mixed.findings == NAMES[:2] and torch.allclose(mixed(pixels).logits, expected, atol=1e-5)
    child = with_findings(mixed, ["NEW", "EFFUSION", "PNEUMONIA"])
    assert torch.allclose(child(pixels).logits[:, [2, 1]], expected, atol=1e-5)


def test_a_run_drops_its_helpers_and_both_engines_give_its_mixed_score(ward, tmp_path):
    changes = {"helper_findings": ["MASS"], "scores": {"PNEUMONIA": {"PNEUMONIA": 1}}}
    train_tiny("qcsa", ward, tmp_path, gate_weight=0.1, **changes)
    export_onnx(load_classifier(tmp_path), tmp_path)
    onnx, pytorch = (Predictor(tmp_path, engine=e)(films.CLEAR) for e in ("onnx", "torch"))
    assert list(onnx.findings) == NAMES[:2] and onnx.finding().measured
    assert onnx.probability == pytest.approx(pytorch.probability, abs=1e-3)
    assert "taught with lung masks" in Predictor(tmp_path)(films.CLEAR, "spatial-1").caption


def test_a_fine_tune_frees_saturated_gates_and_can_drop_the_outline(ward, tmp_path):
    parent = build_model(tiny_recipe("qcsa"), NAMES)
    for block in parent.blocks:
        torch.nn.init.constant_(block.spatial.conv.bias, 50)
    parent.save_pretrained(tmp_path / "parent")
    changes = {"start_from": str(tmp_path / "parent"), "model": {}, "keep_lungs": False}
    train_tiny("qcsa", ward, tmp_path / "child", gate_weight=1, **changes)
    child = load_classifier(tmp_path / "child")
    output = child(torch.randn(2, 3, *[child.config.image_size] * 2), output_gates=True)
    assert all(0.05 < gate.min() < gate.max() < 0.99 for gate in output.gates)
    assert child.config.gates_taught and output.lung_logits is None


def test_the_parent_keeps_its_own_gates_for_the_comparison(trained):
    recipe = tiny_recipe("qcsa", start_from=str(trained("qcsa")), model={}, gate_weight=1)
    start = build_model(recipe, ["PNEUMONIA"], lungs=True)
    learner = Run(recipe, start, None, {}, None, Parent("qcsa", {}, {}, False)).learner()
    gates = [m.blocks[0].spatial.conv.weight for m in (load_classifier(trained("qcsa")), start)]
    assert gates[0].equal(gates[1]) and not learner.blocks[0].spatial.conv.weight.any()


@pytest.mark.parametrize(("architecture", "gate"), [("lungx", "cbams."), ("qcsa", ".spatial.")])
def test_only_the_gates_learn_at_the_gate_rate(architecture, gate):
    recipe = tiny_recipe(architecture, learning_rate=1e-3, gate_rate=10, schedule="constant")
    model = build_model(recipe, NAMES)
    groups = build_optimizer(model, recipe, 10)[0].param_groups
    quick = {weight for group in groups if group["lr"] == 1e-2 for weight in group["params"]}
    assert quick and quick == {weight for name, weight in model.named_parameters() if gate in name}


@pytest.mark.parametrize("share", [0.08, 0.16])
def test_the_other_thresholds_keep_within_the_budget_of_false_alarms(share):
    random = np.random.default_rng(0)
    truth = random.random((900, 3)) < 0.3
    truth[:300] = False
    logits = (truth * [6, 2, 2] + random.normal(size=truth.shape)).astype("f4")
    validation = pd.DataFrame(
        {"labels": [dict(zip(NAMES, map(int, row), strict=True)) for row in truth]}
        | {"boxes": [{}] * 900, "source": "ward", "origin": "", "view": None, "patient": None}
        | {"picture": range(900)}
        | {"category": ["Normal"] * 300 + [None] * 600}
    )
    recipe = tiny_recipe("qcsa", false_alarms={"finding": "Normal", "share": share})
    model = build_model(recipe, NAMES)
    calibrated = fit_operating_points(model, recipe, logits, validation)
    thresholds = [point.threshold for point in model.operating_points().values()]
    flagged = (1 / (1 + np.exp(-calibrated[:300])) >= thresholds).any(1).mean()
    assert share - 0.03 < flagged <= share


def test_a_gate_that_follows_the_lungs_costs_less_than_an_open_one():
    lungs = torch.zeros(1, 1, 8, 8)
    lungs[..., 2:6, :] = 1
    attending, saturated = 0.15 + 0.75 * lungs, torch.ones_like(lungs)
    assert gate_loss([attending], lungs) < gate_loss([1 - attending], lungs)
    assert gate_loss([1 - attending], lungs) < gate_loss([saturated], lungs)


def test_weak_maps_are_not_offered_and_give_no_regions_but_still_work(several, tmp_path):
    load_classifier(several).save_pretrained(tmp_path)
    verdicts = {"weak_explanations": ["spatial-1"], "unlocated_findings": ["EFFUSION"]}
    write_json(tmp_path / "config.json", read_json(tmp_path / "config.json") | verdicts)
    film = films.write_ward(tmp_path / "ward", 4, 4000) / "3.png"
    predictor = Predictor(tmp_path)
    effusion = predictor(film, "spatial-1").findings["EFFUSION"]
    assert effusion.present and not predictor(film).findings["EFFUSION"].regions
    assert Predictor(several)(film).findings["EFFUSION"].regions
    offered = predictor.useful_explanations
    assert "spatial-1" not in offered and "spatial-2" in offered
    recipe = tiny_recipe("qcsa", start_from=str(tmp_path), model={})
    assert build_model(recipe, ["MASS"]).config.unlocated_findings == ["EFFUSION"]
    assert not build_model(recipe, ["EFFUSION"]).config.unlocated_findings


@pytest.mark.parametrize(
    ("mass", "said"),
    [
        (
            ["nih", "kermany"],
            "The other findings were measured on adults only.",
        ),
        (
            ["nih", "my ward"],
            "These findings (EFFUSION) were measured on adults only.",
        ),
    ],
)
def test_findings_that_only_adults_taught_are_named(mass, said):
    taught_by = {"PNEUMONIA": ["kermany", "rsna"], "EFFUSION": ["nih"], "MASS": mass}
    assert adults_only(NAMES, taught_by) == said and adults_only(NAMES[:1], taught_by) is None
