"""Any number of findings, by the conventions of `transformers`."""

import pytest
import torch
from torch.nn import functional
from transformers import AutoModelForImageClassification, Trainer, TrainingArguments

import lungx_hf.auto  # noqa: F401
from lungx_hf import (
    LungXError,
    LungXPipeline,
    Predictor,
    QCSAConfig,
    QCSAForImageClassification,
    checkpoint,
)
from lungx_hf.checkpoints.architectures import ARCHITECTURES as LISTED
from lungx_hf.models.heads import with_findings
from lungx_hf.models.loading import model_class
from tests.support.films import CLEAR
from tests.support.runs import ARCHITECTURES, TINY

NAMES = {0: "A", 1: "B", 2: "C"}
every = pytest.mark.parametrize("architecture", ARCHITECTURES)


def tiny(architecture, **settings):
    network = model_class(LISTED[architecture].model_type)
    torch.manual_seed(0)
    return network(network.config_class(**TINY[architecture] | settings)).eval()


@every
def test_each_finding_has_a_logit_and_a_map_and_the_lungs_an_outline(architecture, tmp_path):
    model = tiny(architecture, id2label=NAMES, evidence_head=True, lung_head=True)
    model.save_pretrained(tmp_path)
    loaded, pixels = (
        AutoModelForImageClassification.from_pretrained(tmp_path),
        torch.randn(2, 3, 64, 64),
    )
    output = loaded(pixels)
    assert output.logits.shape == output.evidence_logits.shape[:2] == (2, 3)
    assert output.lung_logits.shape == (2, 56, 56) and torch.allclose(
        output.logits, model(pixels).logits
    )
    assert (loaded.config.problem_type, loaded.config.label2id["C"]) == (
        "multi_label_classification",
        2,
    )
    assert tiny(architecture, evidence_head=True)(pixels).evidence_logits.ndim == 3


@every
def test_a_new_set_of_findings_keeps_the_heads_that_it_knows(architecture):
    parent, pixels = (
        tiny(architecture, id2label=NAMES, evidence_head=True),
        torch.randn(2, 3, 64, 64),
    )
    parent.calibration.copy_(torch.tensor([[1.0, 2, 3], [4, 5, 6]]))
    before, after = parent(pixels), with_findings(parent, ["NEW", "C", "A"], lung_head=True)(pixels)
    for name in ("logits", "evidence_logits"):
        assert torch.allclose(after[name][:, 1:], before[name][:, [2, 0]], atol=1e-5)
        assert not torch.allclose(after[name][:, 0], before[name][:, 1], atol=1e-5)


@pytest.mark.parametrize("name", ["lungx-mini", "qcsa"])
def test_a_replaced_head_is_fresh_finite_exclusive_and_not_measured(name, tmp_path):
    options = {"num_labels": 3, "ignore_mismatched_sizes": True}
    model = AutoModelForImageClassification.from_pretrained(checkpoint(name), **options)
    output = model(torch.randn(2, 3, 224, 224), labels := torch.tensor([2, 0]))
    assert output.logits.abs().max() < 20 and output.logits.std() > 0
    assert torch.isclose(output.loss, functional.cross_entropy(output.logits, labels))
    scores = [entry["score"] for entry in LungXPipeline(model)(CLEAR)]
    model.save_pretrained(tmp_path)
    result = Predictor(tmp_path)(CLEAR)
    assert sum(scores) == pytest.approx(1) and scores == sorted(scores, reverse=True)
    assert sorted(each.probability for each in result.findings.values()) == pytest.approx(
        scores[::-1], abs=1e-4
    )
    assert result.explanation == "grad-cam" and not result.finding().measured


def test_a_renamed_finding_has_no_threshold():
    model = QCSAForImageClassification.from_pretrained(checkpoint("qcsa"), id2label={0: "MASS"})
    assert not model.operating_points()["MASS"].measured


def pictures(labels_of):
    """Three stripes, each bright or not."""
    for index in range(48):
        lit = labels_of(index)
        shown = (
            functional.one_hot(torch.tensor(lit), 3) if isinstance(lit, int) else torch.tensor(lit)
        )
        stripes = torch.stack([torch.arange(64) // size % 2 for size in (2, 6, 16)]).float()
        yield {
            "pixel_values": (shown.float() @ stripes).expand(3, 64, 64)
            + 0.1 * torch.randn(3, 64, 64),
            "labels": lit,
        }


@pytest.mark.parametrize(
    ("settings", "labels_of", "kind"),
    [
        ({"num_labels": 3}, lambda n: n % 3, "single"),
        ({"id2label": NAMES}, lambda n: [float(n >> bit & 1) for bit in range(3)], "multi"),
        ({"num_labels": 3}, lambda n: [float(n >> bit & 1) for bit in range(3)], "multi"),
    ],
    ids=["exclusive", "independent", "known by their labels"],
)
def test_trainer_trains_three_outputs(settings, labels_of, kind, tmp_path):
    model = QCSAForImageClassification(QCSAConfig(**TINY["qcsa"] | settings))
    options = {"num_train_epochs": 6, "learning_rate": 1e-2, "logging_strategy": "epoch"}
    trainer = Trainer(
        model,
        TrainingArguments(tmp_path, use_cpu=True, **options),
        train_dataset=list(pictures(labels_of)),
    )
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert (
        0 < losses[-1] < 0.6 * losses[0]
        and model.config.problem_type == f"{kind}_label_classification"
    )


def test_one_label_teaches_the_main_finding_and_an_unknown_one_nothing():
    model, pixels = tiny("qcsa", id2label=NAMES), torch.randn(2, 3, 64, 64)
    for labels, taught in [([1, 0], [0]), ([[-1, 1, float("nan")], [-100, 0, 1]], [1, 2])]:
        model.zero_grad()
        model(pixels, torch.tensor(labels)).loss.backward()
        assert model.head[1].weight.grad.abs().sum(1).nonzero().flatten().tolist() == taught
    with pytest.raises(LungXError, match="2 columns: expected one, or 3 for A, B, C"):
        model(pixels, torch.ones(2, 2))
