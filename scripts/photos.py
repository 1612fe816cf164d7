"""Films as a phone would photograph them from a monitor, and films cut in half.

The photos come from the optics, and share no code with training's augmentation.
"""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lungx_hf import Predictor, RefusedFilm
from lungx_hf.inference.results import Prediction

from .sections import table

FILMS = 100
_SCREEN, _SUBPIXELS = 480, 3
_CUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Cut to the right lung": lambda film: film[:, : film.shape[1] // 2],
    "Cut to the left lung": lambda film: film[:, film.shape[1] // 2 :],
    "Cut to the upper half": lambda film: film[: len(film) // 2],
}


def photograph(film: np.ndarray, random: np.random.Generator) -> bytes:
    """The moiré arises as it really does: a sensor samples the monitor's grid of pixels."""
    side = _SCREEN * _SUBPIXELS
    shown = cv2.resize(film.astype("f4") / 255, (_SCREEN, _SCREEN), interpolation=cv2.INTER_CUBIC)
    cell = np.array([1, 1, 0.55], "f4")
    light = np.kron(shown.clip(0, 1) ** 2.2, np.outer(cell, cell) / cell.mean() ** 2) + 0.004
    blurred = cv2.GaussianBlur(light, (0, 0), random.uniform(0.5, 0.9))  # The lens.

    sensor = int(_SCREEN * random.uniform(1.02, 1.5))
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], "f4")
    seen = (corners + random.uniform(-0.04, 0.04, (4, 2))).astype("f4")
    view = cv2.getPerspectiveTransform(corners * side, seen * sensor)
    photo = cv2.warpPerspective(blurred, view, (sensor, sensor))

    y, x = np.mgrid[:sensor, :sensor] / sensor
    lamp = np.hypot(x - random.uniform(), y - random.uniform()) / random.uniform(0.1, 0.3)
    photo = photo * (1 - 0.5 * ((x - 0.5) ** 2 + (y - 0.5) ** 2)) * random.uniform(0.8, 1.2)
    photo = photo + random.uniform(0, 0.15) / (1 + lamp**2) ** 2
    tinted = (photo[..., None] * random.uniform(0.85, 1.15, 3)).clip(0, 1) ** (1 / 2.2)
    pixels = (255 * tinted + random.normal(0, 2.5, tinted.shape)).clip(0, 255).astype("u1")
    Image.fromarray(pixels).save(file := BytesIO(), "JPEG", quality=int(random.integers(60, 91)))
    return file.getvalue()


def spoilt_films(folder: Path, predictor: Predictor) -> str:
    random = np.random.default_rng(0)
    paths = random.choice(sorted(map(str, folder.glob("*.jpg"))), FILMS, replace=False)
    films = [np.asarray(Image.open(path).convert("L")) for path in paths]
    unchecked = Predictor(predictor.name, film_check=False)
    clean, rows = [unchecked(film).label for film in films], []
    forms: dict[str, list[bytes | np.ndarray]] = {
        "Photographed from a monitor": [photograph(film, random) for film in films]
    }
    forms |= {name: list(map(cut, films)) for name, cut in _CUTS.items()}
    for name, spoilt in forms.items():
        results = list(predictor.score_many(spoilt))
        changed = sum(
            isinstance(result, Prediction) and result.label != label
            for result, label in zip(results, clean, strict=True)
        )
        rows.append([name, sum(isinstance(each, RefusedFilm) for each in results), changed])
    return table([f"{FILMS} films", "Refused", "Read, with another label"], rows)
