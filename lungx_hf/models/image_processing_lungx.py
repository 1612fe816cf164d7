"""The `transformers` face of the reader and the preprocessing."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from transformers import BaseImageProcessor, BatchFeature

from ..checkpoints.travelling_code import CopiesItsOwnCode, copy_code, reference
from ..errors import FilmError
from ..films.film_check import admit
from ..films.preprocessing import Preprocessing


class LungXImageProcessor(CopiesItsOwnCode, BaseImageProcessor):
    """Takes paths (DICOM too), bytes, Pillow images and arrays. It runs no film check."""

    model_input_names = ["pixel_values"]

    def __init__(
        self,
        image_size: int = 224,
        crop_fraction: float = 1.0,
        standardize: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.image_size = image_size
        self.crop_fraction = crop_fraction
        self.standardize = standardize

    def preprocess(self, images: Any, return_tensors: str | None = None) -> BatchFeature:
        several = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4
        preprocessing = Preprocessing.from_config(vars(self))
        pixels = []
        for image in images if several else [images]:
            [film] = admit([image], check=None)
            if isinstance(film, FilmError):
                raise film
            pixels.append(preprocessing(film))
        return BatchFeature({"pixel_values": np.stack(pixels)}, tensor_type=return_tensors)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> Any:
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        copy_code(type(self), Path(save_directory))
        self.auto_map = {"AutoImageProcessor": reference(type(self))}
        return super().save_pretrained(save_directory, **kwargs)
