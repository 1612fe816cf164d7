"""The layers against the quaternion algebra, written out from i² = j² = k² = ijk = -1."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lungx_hf.models.layers import ChannelAttention
from lungx_hf.models.quaternion import QuaternionConv2d, QuaternionRotation2d, to_quaternion

seeds = st.integers(0, 2**31)


def multiply(p, q):
    scalar = p[0] * q[0] - p[1:] @ q[1:]
    return np.array([scalar, *(p[0] * q[1:] + q[0] * p[1:] + np.cross(p[1:], q[1:]))])


def rotate(q, w):
    return multiply(multiply(w, q), w * [1, -1, -1, -1]) / np.linalg.norm(w)


def test_the_reference_obeys_hamiltons_rules():
    one, i, j, k = np.eye(4)
    for product in (multiply(i, i), multiply(j, j), multiply(k, k), multiply(multiply(i, j), k)):
        assert (product == -one).all()


@pytest.mark.parametrize(
    ("layer", "rule"), [(QuaternionConv2d, multiply), (QuaternionRotation2d, rotate)]
)
@given(seeds, st.integers(1, 3), st.integers(1, 2))
def test_a_convolution_sums_the_products(layer, rule, seed, inputs, outputs):
    torch.manual_seed(seed)
    conv = layer(4 * inputs, 4 * outputs, 3).double().requires_grad_(False)
    features = torch.randn(1, 4 * inputs, 3, 3).double()
    centre = conv(features)[0, :, 1, 1].view(4, outputs).numpy()
    quaternions = features.view(4, -1).T.numpy()
    for output, weights in enumerate(conv.weight.view(4, outputs, -1).permute(1, 2, 0).numpy()):
        expected = sum(rule(q, w) for q, w in zip(quaternions, weights, strict=True))
        assert np.allclose(centre[:, output], expected)


@pytest.mark.parametrize("layer", [QuaternionConv2d, QuaternionRotation2d])
@given(seeds)
def test_moduli_multiply(layer, seed):
    torch.manual_seed(seed)
    conv, q = layer(4, 4, 1).double(), torch.randn(1, 4, 1, 1).double()
    assert torch.isclose(conv(q).norm(), q.norm() * conv.weight.norm())


def test_rotation_keeps_a_grey_film_pure_but_turns_it():
    torch.manual_seed(0)
    grey = to_quaternion(torch.ones(1, 3, 1, 1))
    turned = QuaternionRotation2d(4, 4, 1)(grey).flatten()
    assert grey.flatten().tolist() == [0, 1, 1, 1]
    assert turned[0] == 0 and turned[1:].std() > 1e-3


def test_initialisation_meets_hes_criterion_with_a_quarter_of_the_weights():
    torch.manual_seed(0)
    conv = QuaternionConv2d(128, 128, 3)
    assert conv.weight.numel() == 128 * 128 * 9 // 4
    assert conv(torch.randn(4, 128, 9, 9))[..., 1:-1, 1:-1].var().item() == pytest.approx(
        2, rel=0.1
    )


def test_channel_attention_scales_whole_quaternions():
    features = torch.rand(2, 16, 5, 5) + 1
    gains = (ChannelAttention(16, shared=4)(features) / features).view(2, 4, -1)
    assert torch.allclose(gains, gains[:, :1].expand_as(gains))
