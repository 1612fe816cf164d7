"""Every architecture goes through the same tests."""

import json

import pytest
import timm
import torch
from accelerate.state import AcceleratorState
from safetensors.torch import load_file, save_file
from torch.nn import functional
from transformers import Trainer, TrainingArguments

from lungx_hf import (
    BaselineConfig,
    BaselineForImageClassification,
    LungXConfig,
    LungXError,
    LungXForImageClassification,
    Predictor,
    checkpoint,
)
from lungx_hf.models.loading import load_classifier
from lungx_hf.models.modeling_classifier import _rollout
from tests.support.films import CLEAR
from tests.support.runs import ARCHITECTURES, NO_NETWORK, TINY, disk_with_room_for, python

every = pytest.mark.parametrize("architecture", ARCHITECTURES)


@pytest.fixture(scope="module")
def paper_model():
    return LungXForImageClassification.for_training(LungXConfig()).eval()


def test_the_paper_model_has_the_papers_three_feature_sizes(paper_model):
    stages = paper_model.backbone(torch.zeros(1, 3, 300, 300))
    assert [stage.shape[-1] for stage in stages] == [38, 19, 10]


def test_the_paper_model_has_about_33m_parameters(paper_model):
    assert 32.5e6 < paper_model.num_parameters() < 34e6


def test_the_paper_model_starts_from_pretrained_weights(paper_model):
    deit = timm.create_model("deit_small_patch16_224.fb_in1k", pretrained=True).eval()
    tokens = torch.randn(1, 101, 384)
    for ours, theirs in zip(paper_model.encoder.blocks, deit.blocks, strict=True):
        assert all(torch.equal(v, theirs.state_dict()[n]) for n, v in ours.state_dict().items())
        assert torch.allclose(ours(tokens)[0], theirs(tokens), atol=1e-3)
    b3 = timm.create_model("efficientnet_b3.ra2_in1k", pretrained=True)
    assert torch.equal(paper_model.backbone.conv_stem.weight, b3.conv_stem.weight)


def test_the_shipped_lungx_is_the_papers_size():
    shipped, paper = LungXConfig.from_pretrained(checkpoint("lungx")), LungXConfig()
    assert all(
        getattr(shipped, name) == getattr(paper, name) for name in LungXConfig.__annotations__
    )


@pytest.mark.parametrize(
    ("switch", "explanations"),
    [
        ({"cbam": False}, ["grad-cam", "rollout"]),
        ({"fusion": False}, ["grad-cam", "rollout", "cbam-3"]),
        ({"depth": 0}, ["grad-cam", "cbam-1", "cbam-2", "cbam-3"]),
    ],
)
def test_a_part_that_is_switched_off_leaves_no_weights_or_maps(switch, explanations):
    model = LungXForImageClassification(LungXConfig(**TINY["lungx"] | switch))
    outputs = model.named_outputs(torch.randn(2, 3, 64, 64))
    outputs["logits"].sum().backward()
    assert model.config.explanations == explanations == ["grad-cam", *list(outputs)[1:-1]]
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_rollout_is_the_product_of_the_layers():
    attentions = [torch.rand(2, 3, 10, 10).softmax(-1) for _ in range(3)]
    product = torch.eye(10)
    for attention in attentions:
        product = (attention.mean(1) + torch.eye(10)) / 2 @ product
    assert torch.allclose(_rollout(attentions).flatten(1), product[:, 0, 1:], atol=1e-6)


@every
def test_labels_give_the_classification_loss(trained, architecture):
    model, labels = load_classifier(trained(architecture)), torch.tensor([0, 1, 1])
    output = model(
        torch.randn(3, 3, 64, 64), labels, output_hidden_states=True, output_attentions=True
    )
    expected = functional.binary_cross_entropy_with_logits(output.logits[:, 0], labels.float())
    assert output.logits.shape == (3, 1) and torch.isclose(output.loss, expected)
    assert output.hidden_states and bool(output.attentions) == (architecture != "baseline")
    assert model(torch.randn(1, 3, 64, 64)).hidden_states is None


@every
def test_trainer_trains_it_and_the_old_threshold_is_dropped(trained, architecture, tmp_path):
    model = load_classifier(trained(architecture))
    AcceleratorState._reset_state(reset_partial_state=True)
    before = model.fingerprint()
    # Five films in batches of four end on a batch of one.
    films = [{"pixel_values": torch.randn(3, 64, 64), "labels": i % 2} for i in range(5)]
    arguments = TrainingArguments(
        tmp_path,
        per_device_train_batch_size=4,
        num_train_epochs=1,
        learning_rate=1e-2,
        use_cpu=True,
    )
    trainer = Trainer(model, arguments, train_dataset=films)
    trainer.train()
    assert trainer.predict(films).predictions.shape == (5, 1)
    trainer.save_model(tmp_path / "saved")
    point = Predictor(tmp_path / "saved").operating_point
    assert model.fingerprint() != before and not point.measured and point.threshold == 0.5


def test_every_weight_survives_a_new_process_with_no_network(trained, tmp_path):
    for architecture in ARCHITECTURES:
        model = load_classifier(trained(architecture))
        for values in model.state_dict().values():
            values.add_(1 if values.dtype == torch.long else torch.rand_like(values))
        model.save_pretrained(tmp_path / architecture)
        torch.save(model.state_dict(), tmp_path / f"{architecture}.pt")
    code = """
        import sys, torch, lungx_hf, lungx_hf.auto
        from transformers import AutoImageProcessor, AutoModelForImageClassification as Auto
        for folder, name in zip(sys.argv[1:], ["LungX", "QCSA", "Baseline"]):
            expected = torch.load(folder + ".pt")
            for loader in (getattr(lungx_hf, name + "ForImageClassification"), Auto):
                model = loader.from_pretrained(folder)
                loaded = dict(model.named_parameters()) | dict(model.named_buffers())
                assert loaded.keys() == expected.keys()
                assert all(torch.equal(loaded[key], expected[key]) for key in expected)
            assert type(AutoImageProcessor.from_pretrained(folder)) is lungx_hf.LungXImageProcessor
        print("equal")
    """
    env = {"HF_HOME": tmp_path / "empty", "HF_HUB_DISABLE_PROGRESS_BARS": 1}
    done = python(code, *ARCHITECTURES, prelude=NO_NETWORK, cwd=tmp_path, env=env)
    assert (done.stdout, done.stderr) == ("equal\n", "")


@every
def test_half_precision_weights_run_in_float32_and_keep_their_threshold(
    trained, architecture, tmp_path
):
    folder = trained(architecture)
    stored = load_file(folder / "model.safetensors").values()
    assert {values.dtype for values in stored if values.is_floating_point()} == {torch.float16}
    model = type(load_classifier(folder)).from_pretrained(folder)
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32}
    model.save_pretrained(tmp_path)
    assert Predictor(tmp_path).operating_point == Predictor(folder).operating_point
    assert Predictor(tmp_path).operating_point.measured


def test_a_full_disk_leaves_the_earlier_checkpoint(trained, tmp_path):
    load_classifier(trained("qcsa")).save_pretrained(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with disk_with_room_for(6_000_000), pytest.raises(OSError, match="could not be written"):
        load_classifier(trained("lungx")).save_pretrained(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_checkpoint_with_a_missing_weight_is_an_error(trained, tmp_path):
    load_classifier(trained("qcsa")).save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["head.1.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(LungXError, match=r"lacks 1 .*head\.1\.weight"):
        Predictor(tmp_path)


@pytest.mark.parametrize(
    "backbone", ["deit_tiny_patch16_224", "swin_tiny_patch4_window7_224", "convnext_atto"]
)
def test_any_timm_classifier_predicts_and_explains(backbone, tmp_path):
    torch.manual_seed(0)
    model = BaselineForImageClassification(BaselineConfig(backbone=backbone, image_size=128)).eval()
    model.save_pretrained(tmp_path)
    pixels = torch.randn(1, 3, 128, 128)
    assert torch.allclose(load_classifier(tmp_path)(pixels).logits, model(pixels).logits, atol=1e-4)
    assert json.loads((tmp_path / "config.json").read_text())["explanations"] == ["grad-cam"]
    heat = Predictor(tmp_path)(CLEAR).heat
    assert heat.shape == (128, 128) and heat.max() > 0
