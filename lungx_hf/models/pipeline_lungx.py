"""The `image-classification` pipeline, with the project's reader, film check and threshold."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from transformers import Pipeline

from ..checkpoints.travelling_code import reference
from ..errors import FilmError
from ..films.film import Film
from ..films.film_check import FilmCheck, admit
from ..films.preprocessing import Preprocessing
from ..findings import are_exclusive, label_of
from .modeling_film_check import FilmCheckModel, find_film_check

Answer = list[dict[str, Any]]
_KEEP_GOING = "keep_going=True keeps the other films' answers"


class LungXPipeline(Pipeline):
    """Returns both labels of the main finding, the one that its threshold chooses first.

    An entry for each other finding follows, flagged ones first. Exclusive classes come by score.

    A refused or unreadable film raises a `ValueError` that names it and its place in a list. With
    `keep_going=True` that error stands in its place instead. `film_check=False` skips the check,
    and `return_evidence=True` adds each finding's evidence map to its entry.
    """

    _load_processor = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _load_tokenizer = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.preprocessing = Preprocessing.from_config(self.model.config.to_dict())
        self.operating_points = self.model.operating_points()

    @classmethod
    def registration(cls) -> dict[str, Any]:
        """This class's entry in a config's `custom_pipelines`."""
        return {"impl": reference(cls), "pt": ["AutoModelForImageClassification"]}

    @cached_property
    def film_check(self) -> FilmCheck:
        network = FilmCheckModel.from_pretrained(find_film_check(self.model))
        return network.to(self.device).as_film_check()

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], ...]:
        steps = (("film_check", "keep_going"), (), ("top_k", "return_evidence"))
        return tuple({key: options[key] for key in keys if key in options} for keys in steps)

    def run_single(self, source: Any, *options: dict[str, Any]) -> Answer | FilmError:
        return next(self._answers([source], 1, *options, numbered=False))

    def get_iterator(
        self, sources: Iterable[Any], num_workers: int, batch_size: int, *options: dict[str, Any]
    ) -> Iterator[Answer | FilmError]:
        return self._answers(sources, batch_size, *options, numbered=True)

    def _answers(
        self, sources: Iterable[Any], batch_size: int, *options: dict[str, Any], numbered: bool
    ) -> Iterator[Answer | FilmError]:
        """Every step takes a whole batch, so the film check runs batched too."""
        reading, _, answering = options
        check = self.film_check if reading.get("film_check", True) else None
        remaining, places = iter(sources), count()
        while batch := list(islice(remaining, batch_size)):
            outcomes = admit(batch, check)
            answers: Iterator[Answer] = iter(())
            if films := [film for film in outcomes if isinstance(film, Film)]:
                answers = self.postprocess(self.forward(self.preprocess(films)), **answering)
            for outcome, place in zip(outcomes, places, strict=False):
                if isinstance(outcome, Film):
                    yield next(answers)
                elif reading.get("keep_going"):
                    yield outcome
                elif numbered:
                    name = ", ".join(filter(None, [f"the film at index {place}", outcome.name]))
                    raise type(outcome)(f"{outcome.cause}; {_KEEP_GOING}", name)
                else:
                    raise outcome

    def preprocess(self, films: list[Film]) -> dict[str, Any]:
        pixels = np.stack([self.preprocessing(film) for film in films])
        return {"pixel_values": torch.from_numpy(pixels), "films": films}

    def _forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {"films": inputs["films"], **self.model(inputs["pixel_values"], return_dict=True)}

    def postprocess(
        self, outputs: dict[str, Any], top_k: int | None = None, return_evidence: bool = False
    ) -> Iterator[Answer]:
        if return_evidence and "evidence" not in self.model.config.explanations:
            raise ValueError("this checkpoint has no trained evidence map")
        logits, exclusive = outputs["logits"].float(), are_exclusive(vars(self.model.config))
        scores = (logits.softmax(1) if exclusive else logits.sigmoid()).tolist()
        for index, film in enumerate(outputs["films"]):
            pairs = zip(self.operating_points, scores[index], strict=True)
            entries: Answer = [{"label": name, "score": score} for name, score in pairs]
            if return_evidence:
                maps = outputs["evidence_logits"][index].float().sigmoid().numpy()
                for entry, cells in zip(entries, maps.reshape(-1, *maps.shape[-2:]), strict=True):
                    entry |= {"evidence": cells, "region": tuple(self.preprocessing.region(film))}
            ranked = (
                sorted(entries, key=lambda e: -e["score"]) if exclusive else self._rank(entries)
            )
            if film.correction:
                ranked[0]["correction"] = film.correction
            yield ranked[:top_k]

    def _rank(self, entries: Answer) -> Answer:
        def present(entry: dict[str, Any]) -> bool:
            return bool(entry["score"] >= self.operating_points[entry["label"]].threshold)

        main, *others = entries
        pair = [main, {"label": label_of(main["label"], False), "score": 1 - main["score"]}]
        others = [entry | {"present": present(entry)} for entry in others]
        others.sort(key=lambda entry: (not entry["present"], -entry["score"]))
        return (pair if present(main) else pair[::-1]) + others
