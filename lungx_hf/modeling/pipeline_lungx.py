"""The `image-classification` pipeline, with the project's reader, film check and threshold."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from transformers import Pipeline

from .film_check import FilmCheck, admit
from .modeling_film_check import FilmCheckModel, find_film_check
from .operating_point import NEGATIVE, POSITIVE
from .preprocessing import Preprocessing
from .reader import read_film

Answer = list[dict[str, Any]]


class LungXPipeline(Pipeline):
    """Returns both labels, the one that the stored threshold chooses first.

    A refused or unreadable film raises a `ValueError` that names it. `film_check=False` skips the
    check, and `return_evidence=True` adds the evidence map to the PNEUMONIA entry.
    """

    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _load_tokenizer = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.preprocessing = Preprocessing.from_config(self.model.config.to_dict())
        self.operating_point = self.model.operating_point()

    @classmethod
    def registration(cls) -> dict[str, Any]:
        """This class's entry in a config's `custom_pipelines`."""
        module = cls.__module__.rpartition(".")[2]
        return {"impl": f"{module}.{cls.__name__}", "pt": ["AutoModelForImageClassification"]}

    @cached_property
    def film_check(self) -> FilmCheck:
        network = FilmCheckModel.from_pretrained(find_film_check(self.model))
        return network.to(self.device).as_film_check()

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], ...]:
        steps = (("film_check",), (), ("top_k", "return_evidence"))
        return tuple({key: options[key] for key in keys if key in options} for keys in steps)

    def run_single(self, source: Any, *options: dict[str, Any]) -> Answer:
        return next(self.get_iterator([source], 0, 1, *options))

    def get_iterator(
        self, sources: Iterable[Any], num_workers: int, batch_size: int, *options: dict[str, Any]
    ) -> Iterator[Answer]:
        """Every step takes a whole batch, so the film check runs batched too."""
        preprocess_options, _, postprocess_options = options
        remaining = iter(sources)
        while batch := list(islice(remaining, batch_size)):
            outputs = self.forward(self.preprocess(batch, **preprocess_options))
            yield from self.postprocess(outputs, **postprocess_options)

    def preprocess(self, sources: list[Any], film_check: bool = True) -> dict[str, Any]:
        films = admit([read_film(s) for s in sources], self.film_check if film_check else None)
        pixels = np.stack([self.preprocessing(film) for film in films])
        return {"pixel_values": torch.from_numpy(pixels), "films": films}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {"films": inputs["films"], **self.model(inputs["pixel_values"], return_dict=True)}

    def postprocess(
        self, outputs: dict[str, Any], top_k: int | None = None, return_evidence: bool = False
    ) -> Iterator[Answer]:
        if return_evidence and "evidence_logits" not in outputs:
            raise ValueError("this checkpoint has no trained evidence map")
        for index, film in enumerate(outputs["films"]):
            probability = outputs["logits"][index].float().sigmoid().item()
            positive = {"label": POSITIVE, "score": probability}
            if return_evidence:
                positive["evidence"] = outputs["evidence_logits"][index].float().sigmoid().numpy()
                positive["region"] = tuple(self.preprocessing.region(film))
            ranked = [positive, {"label": NEGATIVE, "score": 1 - probability}]
            if self.operating_point.label(probability) == NEGATIVE:
                ranked.reverse()
            if film.correction:
                ranked[0]["correction"] = film.correction
            yield ranked[:top_k]
