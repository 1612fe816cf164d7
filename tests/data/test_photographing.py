from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from lungx_hf.data import photographing
from lungx_hf.data.augmentation import Augmentation
from lungx_hf.data.dice import DICE, Dice
from tests.support import films


@pytest.fixture
def film():
    pixels = np.asarray(Image.open(films.CLEAR).convert("L").resize((128, 128)))
    return torch.from_numpy(pixels / 255).float()[None, None]


def test_compression_harms_a_film_about_as_jpeg_does(film):
    Image.fromarray((255 * film[0, 0]).byte().numpy()).save(file := BytesIO(), "JPEG", quality=50)
    real = np.abs(np.asarray(Image.open(file)) / 255 - film[0, 0].numpy()).mean()
    ours = (photographing.compress(film, Dice(torch.ones(1, DICE)), 1) - film).abs().mean()
    assert ours.item() == pytest.approx(real, rel=0.3)


def test_a_tilted_film_takes_its_mask_along():
    square = torch.zeros(8, 1, 64, 64)
    square[..., 8:24, 36:56] = 1
    plain = {"sharpness": 0, "local_contrast": 0, "noise": 0, "erasing": 0, "brightness": 0}
    dice = torch.rand(8, DICE, generator=torch.Generator().manual_seed(0))
    tilted, masks = Augmentation(tilt=0.3, **plain)(square, square, Dice(dice), 64)
    level, _ = Augmentation(**plain)(square, square, Dice(dice), 64)
    assert ((tilted > 0.5) != (masks > 0.5)).float().mean() < 0.01
    assert ((level > 0.5) != (masks > 0.5)).float().mean() > 0.015
