"""Boxes, sides and zones from a known map and a known mask."""

import numpy as np
import pytest

from lungx_hf import Predictor
from lungx_hf.checkpoints.operating_point import OperatingPoint
from tests.support.films import chest, dicom

LUNGS = np.zeros((28, 28), np.float32)
LUNGS[3:24, 3:12] = LUNGS[3:24, 17:25] = 1


def heat(*spots):
    cells = np.zeros((28, 28), np.float32)
    for rows, columns, strength in spots:
        cells[rows[0] : rows[1], columns[0] : columns[1]] = strength
    return cells


@pytest.fixture
def showing():
    """The real reader, film check and result, around a network whose maps are given."""
    predictor = Predictor("qcsa")
    predictor.operating_points = {name: OperatingPoint() for name in ("EFFUSION", "CARDIOMEGALY")}

    def predict(film, cells, lungs=LUNGS, logit=3.0):
        outputs = {"logits": np.full((1, 2), logit), "evidence": np.stack([cells] * 2)[None]}
        outputs |= {"embedding": np.zeros((1, 4))} | (
            {} if lungs is None else {"lungs": lungs[None]}
        )
        predictor.engine = type("Given", (), {"__call__": lambda *_: outputs, "fingerprint": ""})()
        return predictor(film)

    return predict


TWO = heat(((4, 9), (18, 24), 0.8), ((18, 24), (4, 11), 1))


def within(region, rows, columns):
    left, top, width, height = region
    x, y = left + width * columns[0] / 28, top + height * rows[0] / 28
    return [x, y, width * np.ptp(columns) / 28, height * np.ptp(rows) / 28]


@pytest.mark.parametrize(
    ("make", "film_box"),
    [
        (chest, (0, 0, 1, 1)),
        (lambda: np.pad(chest(), ((400, 0), (350, 0))), (0.5, 0.5, 0.5, 0.5)),
        (lambda: dicom(chest().T.copy(), PatientOrientation=["F", "L"]), (0, 0, 1, 1)),
    ],
    ids=["plain", "borders", "turned by its header"],
)
def test_boxes_sides_and_zones(showing, make, film_box):
    result = showing(make(), TWO)
    left, top, width, height = film_box
    seen = (left + 0.05 * width, top + 0.05 * height, 0.9 * width, 0.9 * height)
    first, second = result.findings["EFFUSION"].regions
    assert (first.words, second.words) == ("right lower zone", "left upper zone")
    assert first.box == pytest.approx(within(seen, (18, 24), (4, 11)), abs=0.025)
    assert second.box == pytest.approx(within(seen, (4, 9), (18, 24)), abs=0.025)
    rows, columns = np.nonzero(result.lungs)
    extent = np.array([columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)])
    assert result.lungs.shape == result.film.pixels.shape
    assert extent / (result.lungs.shape[::-1] * 2) == pytest.approx(
        within(seen, (3, 24), (3, 25)), abs=0.02
    )


@pytest.mark.parametrize(
    ("film", "cells", "lungs", "place"),
    [
        (chest, heat(((11, 16), (18, 24), 1)), LUNGS, ("left", "middle")),
        (chest, heat(((24, 27), (4, 11), 1)), LUNGS, ("right", "lower")),
        (chest, heat(((11, 16), (6, 22), 1)), LUNGS, (None, "middle")),
        (
            chest,
            heat(((22, 28), (4, 11), 1)),
            np.roll(LUNGS, -3, 0) * (np.arange(28) < 14)[:, None].astype("f4"),
            (None, None),
        ),
        (chest, TWO, None, (None, None)),
        (lambda: np.rot90(chest()), TWO, LUNGS, (None, "lower")),
    ],
    ids=["middle", "just below", "both sides", "far below", "no mask", "turned by the check"],
)
def test_where_a_side_or_zone_makes_no_sense_there_is_none(showing, film, cells, lungs, place):
    result = showing(film(), cells, lungs)
    region = result.findings["EFFUSION"].regions[0]
    assert (region.side, region.zone) == place and (result.lungs is None) == (lungs is None)
    assert not result.findings["CARDIOMEGALY"].regions[0].words


def test_a_finding_that_is_not_present_has_no_regions(showing):
    assert showing(chest(), TWO, logit=-0.1).findings["EFFUSION"].regions == []
