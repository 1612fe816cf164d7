"""Runs that leave most of a network as it is."""

import copy

import pytest
import torch

from lungx_hf import LungXError, checkpoint
from lungx_hf.models.loading import load_classifier
from lungx_hf.training.freezing import freeze, sharing_frozen_backbone
from tests.support.runs import tiny_recipe, train_tiny


def test_training_one_finding_changes_only_its_last_layers(several, ward, tmp_path):
    changes = {"start_from": str(several), "model": {}, "weight_averaging": 0.5}
    changes["findings"] = ["pneumonia", "effusion", "mass"]
    run = train_tiny("qcsa", ward, tmp_path / "run", train_only=["mass"], **changes)
    before, after = load_classifier(several), load_classifier(run)
    for old, new in zip(before.finding_layers(), after.finding_layers(), strict=True):
        assert (old.weight != new.weight).flatten(1).any(1).tolist() == [False, False, True, False]
    pixels = torch.rand(2, 3, 64, 64)
    assert before.encode(pixels).embedding.equal(after.encode(pixels).embedding)
    with pytest.raises(LungXError, match="train_only names HERNIA"):
        train_tiny("qcsa", ward, tmp_path / "other", train_only=["hernia"], **changes)


@pytest.mark.parametrize(("stride", "passes"), [(32, 0), (16, 1)])
def test_a_parent_borrows_the_features_of_a_wholly_frozen_backbone(stride, passes):
    parent = load_classifier(checkpoint())
    child, seen = copy.deepcopy(parent), []
    freeze(child, tiny_recipe("lungx", freeze_to_stride=stride))
    first, second = torch.rand(2, 1, 3, 224, 224)
    expected = [parent(pixels).logits for pixels in (first, second)]
    parent.backbone.conv_stem.register_forward_hook(lambda *_: seen.append(1))
    with sharing_frozen_backbone(child, parent):
        child(first)
        assert parent(first).logits.equal(expected[0]) and len(seen) == passes
    assert parent(second).logits.equal(expected[1])
