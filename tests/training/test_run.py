import copy
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from timm.optim import muon

from lungx_hf import LungXError, Predictor, QCSAForImageClassification
from lungx_hf.checkpoints.records import read_training
from lungx_hf.training import devices, loop
from lungx_hf.training.cpu import has_native_bfloat16, speed_up_backward
from lungx_hf.training.losses import bce_and_focal, evidence_loss
from lungx_hf.training.objectives import Findings
from lungx_hf.training.run import train
from tests.support import films
from tests.support.runs import (
    TINY,
    disk_with_room_for,
    dying,
    same_weights,
    tiny_recipe,
    train_tiny,
    weights,
)


@pytest.mark.slow
def test_a_run_learns_what_and_where(hospital, tmp_path):
    changes = {"epochs": 3, "films_per_epoch": 240, "learning_rate": 3e-3}
    predictor = Predictor(train_tiny("lungx", hospital, tmp_path, **changes))
    (sick, [[x, _, width, _]]), (clear, _) = films.synthetic(999, True), films.synthetic(998, False)
    assert predictor(sick).probability > 0.7 > 0.3 > predictor(clear).probability
    assert x - 0.05 < predictor(sick).peak[0] < x + width + 0.05


def test_a_run_leaves_its_records_and_keeps_frozen_layers(trained, hospital, tmp_path):
    folder = train_tiny("lungx", hospital, tmp_path, freeze_to_stride=4)
    history = json.loads((folder / "history.json").read_text())
    assert [epoch["step"] for epoch in history] == [3, 6]
    assert {"accuracy", "precision", "recall", "f1", "auc"} < history[0]["train"].keys()
    splits = pd.read_csv(folder / "splits.csv")
    assert len(splits) == 96 and splits.groupby("patient").split.nunique().max() == 1
    assert not (folder / "state.pt").exists()
    pretrained = timm.create_model("efficientnet_b0.ra_in1k", pretrained=True).state_dict()
    for name, frozen in [
        ("blocks.1.1.bn3.running_mean", True),
        ("blocks.2.0.conv_pw.weight", False),
    ]:
        assert torch.equal(weights(folder)[f"backbone.{name}"], pretrained[name].half()) == frozen


@pytest.mark.parametrize(
    ("dies_in", "method"),
    [
        ("step", {}),
        ("step", {"optimizer": "muon", "weight_averaging": 0.5}),
        ("state", {}),
        ("checkpoint", {}),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(hospital, tmp_path, monkeypatch, dies_in, method):
    changes = {"epochs": 3, "save_every": 2, "gradient_accumulation": 2} | method
    unbroken = train_tiny("qcsa", hospital, tmp_path / "unbroken", **changes)
    owner, name, allowed = {
        "step": (Findings, "train_step", 11),
        "state": (torch, "save", 2),
        "checkpoint": (QCSAForImageClassification, "save_companions", 0),
    }[dies_in]
    with dying(monkeypatch, owner, name, allowed):
        train_tiny("qcsa", hospital, tmp_path / "broken", **changes)
    with pytest.raises(LungXError, match="no checkpoint"):
        Predictor(tmp_path / "broken")
    resumed = train_tiny("qcsa", hospital, tmp_path / "broken", resume=True, **changes)
    assert same_weights(unbroken, resumed)
    assert read_training(unbroken)["history"] == read_training(resumed)["history"]


def test_a_folder_is_never_overwritten_or_resumed_with_something_else(trained, hospital, tmp_path):
    folder = shutil.copytree(trained("qcsa"), tmp_path / "run")
    other = films.write_hospital(tmp_path / "hospital", 24, first_seed=500)
    for data, options, message in [
        (hospital, {}, "holds a run: add --resume"),
        (hospital, {"resume": True, "seed": 1}, "another recipe: seed was 0, and is now 1"),
        (other, {"resume": True}, "other data"),
    ]:
        with pytest.raises(LungXError, match=message):
            train_tiny("qcsa", data, folder, **options)
    with pytest.raises(LungXError, match="not empty"):
        train_tiny("qcsa", hospital, other, resume=True)
    assert same_weights(trained("qcsa"), train_tiny("qcsa", hospital, folder, resume=True))


@pytest.mark.parametrize("positives", [0, 2, 4])
def test_too_few_films_of_a_class_are_refused_before_anything_is_written(tmp_path, positives):
    for index in range(12):
        sick = index < positives
        films.write_film(tmp_path / "data" / ["NORMAL", "PNEUMONIA"][sick] / f"{index}.png", index)
    with pytest.raises(LungXError, match=r"usable PNEUMONIA films.*at least 5 films of each class"):
        train_tiny("qcsa", tmp_path / "data", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("rate", [30, 1e12])
def test_a_collapsed_model_is_not_saved(hospital, tmp_path, rate):
    with pytest.raises(LungXError, match=r"collapsed: .*lower --learning-rate"):
        train_tiny("qcsa", hospital, tmp_path, learning_rate=rate, weight_decay=0)
    assert not (tmp_path / "config.json").exists()


def test_it_stops_early_and_keeps_the_best_epoch(hospital, tmp_path, monkeypatch):
    aucs, real, seen = iter([0.6, 0.9, 0.7, 0.8, 1.0]), loop.Loop.validate, []

    def validate(self, model):
        seen.append(model.stem[0].weight.detach().half())
        return real(self, model)

    def metrics(self, logits, labels):
        return {"loss": 1.0} | ({"auc": next(aucs)} if len(labels) == 24 else {})

    monkeypatch.setattr(loop.Loop, "validate", validate)
    monkeypatch.setattr(Findings, "metrics", metrics)
    changes = {"epochs": 40, "patience": 2, "schedule": "constant", "films_per_epoch": 8}
    record = read_training(train_tiny("qcsa", hospital, tmp_path, **changes))
    assert (record["best_epoch"], len(record["history"])) == (2, 4)
    kept = [weights(tmp_path)["stem.0.weight"].equal(each) for each in seen[:4]]
    assert kept == [False, True, False, False]


def test_micro_batches_are_normalised_as_their_whole_step(hospital, tmp_path, monkeypatch):
    real, logits = Findings.train_step, {1: [], 8: []}

    def watching(self, model, batch):
        outputs = real(self, model, batch)
        if torch.is_grad_enabled():
            logits[self.recipe.gradient_accumulation] += outputs[1][:, 0].tolist()
        return outputs

    monkeypatch.setattr(Findings, "train_step", watching)
    changes = {"model": TINY["lungx"] | {"dropout": 0}, "augmentation": {"noise": 0}}
    changes |= {"batch_size": 16, "max_steps": 1, "mixed_precision": "no"}
    for parts in logits:
        train_tiny("lungx", hospital, tmp_path / str(parts), gradient_accumulation=parts, **changes)
    assert np.corrcoef(logits[1], logits[8])[0, 1] > 0.95
    name = "projections.0.1.running_mean"
    assert torch.allclose(weights(tmp_path / "1")[name], weights(tmp_path / "8")[name], atol=0.01)


@pytest.mark.slow
def test_micro_batches_of_two_learn_as_well_as_one_batch(hospital, tmp_path):
    changes = {"epochs": 3, "films_per_epoch": 320, "batch_size": 16, "learning_rate": 2e-3}
    aucs = [
        read_training(
            train_tiny("lungx", hospital, tmp_path / str(n), gradient_accumulation=n, **changes)
        )["history"][-1]["train"]["auc"]
        for n in (1, 8)
    ]
    assert aucs[0] > 0.95 and aucs[1] > aucs[0] - 0.03


def test_every_file_of_a_run_has_the_umasks_mode(trained):
    os.umask(umask := os.umask(0))
    modes = {path.stat().st_mode & 0o777 for path in trained("qcsa").rglob("*") if path.is_file()}
    assert modes == {0o666 & ~umask}


def test_a_full_disk_gets_a_message_and_the_run_goes_on_afterwards(trained, hospital, tmp_path):
    trained("qcsa")  # Fills the cache.
    with disk_with_room_for(100_000), pytest.raises(LungXError, match=r"disk is full.*--resume"):
        train_tiny("qcsa", hospital, tmp_path)
    assert same_weights(train_tiny("qcsa", hospital, tmp_path, resume=True), trained("qcsa"))


def test_no_float64_reaches_the_device(hospital, tmp_path, monkeypatch):
    real, types = Findings.train_step, set()

    def watching(self, model, batch):
        types.update(values.dtype for values in batch.values())
        return real(self, model, batch)

    monkeypatch.setattr(Findings, "train_step", watching)
    train_tiny("qcsa", hospital, tmp_path, max_steps=1)
    assert types == {torch.float32, torch.int64}


def test_averaged_weights_lie_between_those_of_the_steps(hospital, tmp_path):
    def stem(steps, averaging):
        changes = {"max_steps": steps, "weight_averaging": averaging, "schedule": "constant"}
        folder = tmp_path / f"{steps}-{averaging}"
        train_tiny("qcsa", hospital, folder, learning_rate=0.05, **changes)
        return weights(folder)["stem.0.weight"].float()

    first, second, averaged = stem(1, 0), stem(2, 0), stem(2, 1)
    share = (averaged - second).norm() / (first - second).norm()
    assert 0.3 < share < 0.5
    assert torch.allclose(averaged, second.lerp(first, share), atol=2e-3)


def test_torch_still_tells_whether_the_processor_has_bfloat16():
    if not (about := Path("/proc/cpuinfo")).exists():
        pytest.skip("reads /proc")
    assert has_native_bfloat16() == ("avx512_bf16" in about.read_text())


def test_muon_uses_no_bfloat16_on_a_processor_without_it(hospital, tmp_path, monkeypatch):
    # Set to itself, so that the run's change to it is undone.
    monkeypatch.setattr(muon, "zeropower_via_newtonschulz", muon.zeropower_via_newtonschulz)
    monkeypatch.setattr(devices, "has_native_bfloat16", lambda: False)
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    real, types = torch.addmm, set()

    def recording(matrix, *args, **kwargs):
        types.add(matrix.dtype)
        return real(matrix, *args, **kwargs)

    monkeypatch.setattr(torch, "addmm", recording)
    train_tiny("qcsa", hospital, tmp_path, optimizer="muon", max_steps=1)
    assert types == {torch.float32}


@pytest.mark.parametrize(
    ("label", "offset", "lost", "kept"),
    [("NO_PNEUMONIA", 20, "specificity", "recall"), ("PNEUMONIA", -20, "recall", "specificity")],
)
def test_an_offset_moves_the_scores_that_are_taught(hospital, tmp_path, label, offset, lost, kept):
    changes = {"emphasis": [{"label": label, "offset": offset}], "learning_rate": 0.02}
    run = train_tiny("qcsa", hospital, tmp_path, films_per_epoch=64, **changes)
    uncalibrated = read_training(run)["history"][-1]["train"]
    assert uncalibrated[lost] < 0.1 and uncalibrated[kept] > 0.9


def test_it_logs_to_a_tracker_and_refuses_an_unknown_one(hospital, tmp_path):
    with pytest.raises(LungXError, match="notebook"):
        train(tiny_recipe("qcsa"), [str(hospital)], tmp_path, trackers=["notebook"])
    train(tiny_recipe("qcsa"), [str(hospital)], tmp_path, trackers=["tensorboard"])
    assert any(b"validation/auc" in path.read_bytes() for path in tmp_path.glob("logs/*/events*"))


def test_the_loss_is_half_bce_and_half_torchvisions_focal():
    from torchvision.ops import sigmoid_focal_loss

    logits, labels = torch.randn(50) * 3, (torch.rand(50) > 0.5).float()
    focal = sigmoid_focal_loss(logits, labels, alpha=-1, gamma=2, reduction="mean")
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)
    assert torch.isclose(bce_and_focal(logits, labels, 0.5, 2).mean(), (focal + entropy) / 2)


def test_a_positive_without_boxes_teaches_only_its_strongest_cells():
    logits = torch.randn(1, 1, 10, 10, requires_grad=True)
    evidence_loss(logits, torch.zeros(1, 1, 20, 20), torch.zeros(1, 1), torch.ones(1, 1)).backward()
    assert (logits.grad < 0).sum() == 4 and not (logits.grad > 0).any()


@pytest.mark.parametrize("side", [64, 75])
def test_the_quick_backward_gives_the_same_gradients(side):
    plain = timm.create_model("efficientnet_b0").double().to(memory_format=torch.channels_last)
    quick = copy.deepcopy(plain)
    speed_up_backward(quick)
    assert (
        sum(type(a) is not type(b) for a, b in zip(plain.modules(), quick.modules(), strict=True))
        == 16
    )
    pixels = torch.randn(2, 3, side, side).double()
    for model in (plain, quick):
        model(pixels).square().sum().backward()
    for expected, found in zip(plain.parameters(), quick.parameters(), strict=True):
        assert torch.allclose(expected.grad, found.grad, rtol=1e-6, atol=1e-7)
