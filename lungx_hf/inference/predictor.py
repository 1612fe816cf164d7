"""From a file to its findings."""

import re
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from ..checkpoints.locating import PACKAGED, ModelName, checkpoint, display_name
from ..checkpoints.onnx_manifest import current_manifest
from ..checkpoints.operating_point import read_points
from ..checkpoints.records import classifier_config, read_training
from ..cores import usable_cores
from ..errors import FilmError, LungXError, UnreadableFilm, check_share
from ..explain.explanations import EVIDENCE, GRAD_CAM, describe
from ..films.film import Film
from ..films.film_check import admit
from ..films.preprocessing import Preprocessing
from ..films.reader import FilmSource
from ..findings import are_exclusive
from ..sources import adults_only
from .onnx_engine import OnnxEngine, packaged_film_check
from .results import Anatomy, Finding, Prediction, choose_finding

if TYPE_CHECKING:
    from .torch_engine import TorchEngine

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_WORKERS = 8  # Each holds full-size films in memory.
_FILMS_WORTH_A_GPU = 2000  # Fewer are done on the CPU before torch and CUDA have started.


class Predictor:
    """Scores films with a shipped checkpoint, a checkpoint folder or a Hub id.

    On the CPU it runs the checkpoint's ONNX export if that is current, and PyTorch otherwise.
    One predictor can be shared between threads. It pickles as its model's name or folder, which
    each other process or machine opens once. `threshold` replaces the stored one of `finding`, or
    else of the main finding.
    """

    def __init__(
        self,
        model: ModelName | None = None,
        *,
        revision: str | None = None,
        film_check: bool = True,
        engine: Literal["auto", "onnx", "torch"] = "auto",
        device: str = "cpu",
        threshold: float | None = None,
        finding: str | None = None,
    ) -> None:
        check_share("the threshold", threshold)
        if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
            raise LungXError(f"no device {device!r}: expected cpu, cuda, cuda:N or mps")
        if engine not in ("auto", "onnx", "torch"):
            raise LungXError(f"no engine {engine!r}: expected auto, onnx or torch")
        self.name = display_name(model)
        self.folder = checkpoint(model, revision)
        self._model = _everywhere(model, self.folder)
        self._options: dict[str, Any] = {
            "film_check": film_check,
            "engine": engine,
            "device": device,
        }
        self._options |= {"threshold": threshold, "finding": finding}
        self.config = classifier_config(self.folder)
        self.explanations: list[str] = self.config["explanations"]
        self._preprocessing = Preprocessing.from_config(self.config)
        self._film_check = packaged_film_check() if film_check else None
        self._device = device
        self._torch_engine: TorchEngine | None = None
        self._loading = Lock()

        manifest = current_manifest(self.folder) if engine != "torch" and device == "cpu" else None
        if engine == "onnx" and not manifest:
            raise LungXError(
                f"{self.name} has no current ONNX export for the CPU: see lungx export"
            )
        self.engine = OnnxEngine(self.folder, manifest) if manifest else self.torch_engine
        self.operating_points = read_points(self.config, self.engine.fingerprint)
        self.findings = list(self.operating_points)
        if threshold is not None:
            name = choose_finding(finding, self.findings)
            self.operating_points[name] = self.operating_points[name].moved_to(threshold)
        self.operating_point = self.operating_points[self.findings[0]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._model, self.name, self.fingerprint, *self._options.items())

    @property
    def fingerprint(self) -> str:
        """Stands for all that decides a result: weights, input, thresholds and the film check."""
        thresholds = {name: point.threshold for name, point in self.operating_points.items()}
        parts = self.engine.fingerprint, self._preprocessing, thresholds, bool(self._film_check)
        return sha256(repr(parts).encode()).hexdigest()[:16]

    @property
    def useful_explanations(self) -> list[str]:
        """The explanations, without those that showed nothing on validation films."""
        weak = self.config.get("weak_explanations") or ()
        return [name for name in self.explanations if name not in weak] or self.explanations[:1]

    @cached_property
    def caveat(self) -> str | None:
        """On whom the other findings were measured, if that limits them."""
        return adults_only(self.findings, read_training(self.folder).get("taught_by", {}))

    @property
    def torch_engine(self) -> "TorchEngine":
        with self._loading:
            if self._torch_engine is None:
                from .torch_engine import TorchEngine

                self._torch_engine = TorchEngine(self.folder, self._device)
            return self._torch_engine

    def __call__(self, film: FilmSource, explanation: str | None = None) -> Prediction:
        """Score a path, bytes, file object, image, array or DICOM dataset; else `FilmError`."""
        [outcome] = self._score([self._admit(film, _itself)], self._choose(explanation), True)
        if isinstance(outcome, FilmError):
            raise type(outcome)(outcome.cause, outcome.name)  # Else it and this frame form a cycle.
        return outcome

    def score_many(
        self, films: Iterable[FilmSource], explanation: str | None = None
    ) -> Iterator[Prediction | FilmError]:
        """A result for each film, in order. A bad film yields its error and stops nothing."""
        return self.stream(films, _itself, lambda _, outcome: outcome, explanation)

    def stream(
        self,
        items: Iterable[Item],
        source: Callable[[Item], Any],
        finish: Callable[[Item, Prediction | FilmError], Result],
        explanation: str | None = None,
    ) -> Iterator[Result]:
        """`score_many`, with `source` and `finish` run on the workers too. Memory stays level."""
        chosen = self._choose(explanation)

        def work(batch: list[Item]) -> list[Result]:
            admitted = [self._admit(item, source) for item in batch]
            outcomes = self._score(admitted, chosen, all_cores=False)
            return list(map(finish, batch, outcomes))

        def results() -> Iterator[Result]:
            workers, remaining = min(usable_cores(), _MAX_WORKERS), iter(items)
            pending: deque[Future[list[Result]]] = deque()
            with ThreadPoolExecutor(workers) as pool:
                if isinstance(self.engine, OnnxEngine):
                    pool.submit(self.engine.session)  # Opens while the first film is read.
                while batch := list(islice(remaining, self.engine.batch_size)):
                    pending.append(pool.submit(work, batch))
                    if len(pending) > 2 * workers:
                        yield from pending.popleft().result()
                while pending:
                    yield from pending.popleft().result()

        return results()

    def _choose(self, explanation: str | None) -> str:
        if explanation is not None and explanation not in self.explanations:
            raise LungXError(
                f"{self.name} has no explanation {explanation!r}: "
                f"expected one of {', '.join(self.explanations)}"
            )
        return explanation or self.explanations[0]

    def _score(
        self, admitted: list[Film | FilmError], explanation: str, all_cores: bool
    ) -> list[Prediction | FilmError]:
        pixels = [self._preprocessing(film) for film in admitted if isinstance(film, Film)]
        rows: Iterator[dict[str, np.ndarray]] = iter(())
        if pixels:
            batch = np.stack(pixels)
            outputs = self.engine(batch, all_cores)
            if explanation == GRAD_CAM:
                outputs[GRAD_CAM] = self.torch_engine.grad_cam(batch)
            rows = (
                dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)
            )
        return [
            self._prediction(film, explanation, next(rows)) if isinstance(film, Film) else film
            for film in admitted
        ]

    def _admit(self, item: Item, source: Callable[[Item], Any]) -> Film | FilmError:
        try:
            return admit([source(item)], self._film_check)[0]
        except FilmError as error:
            return error.with_traceback(None)

    def _prediction(
        self, film: Film, explanation: str, outputs: dict[str, np.ndarray]
    ) -> Prediction | FilmError:
        logits = outputs["logits"].astype(float)
        if not np.isfinite(logits).all():
            return UnreadableFilm(f"{self.name} gave no finite score", film.name)
        totals = (
            np.logaddexp.reduce(logits) if are_exclusive(self.config) else np.logaddexp(0, logits)
        )
        probabilities = np.exp(logits - totals).tolist()
        placed_by = EVIDENCE if EVIDENCE in outputs else explanation  # Whatever the view.
        maps = {  # Attention is one map for all findings.
            name: np.broadcast_to(outputs[name], (len(logits), *outputs[name].shape[-2:]))
            for name in (explanation, placed_by)
        }
        anatomy = Anatomy(
            self._preprocessing.region(film), outputs.get("lungs"), not film.sides_unsure
        )
        findings = {}
        for place, (name, point) in enumerate(self.operating_points.items()):
            located = name not in (self.config.get("unlocated_findings") or ())
            findings[name] = Finding(
                name,
                probabilities[place],
                point.threshold,
                point.measured,
                point.can_flag,
                float(logits[place]),
                (explanation, maps[explanation][place]),
                (placed_by, maps[placed_by][place]) if located else None,
                anatomy,
            )
        embedding = outputs.get("embedding")
        later = partial(_embed, self.folder, self.engine.fingerprint, self._preprocessing, film)
        caption = describe(explanation, self.config.get("gates_taught", False)).caption
        return Prediction(
            findings, explanation, caption, film, later if embedding is None else embedding
        )


def _everywhere(model: ModelName | None, folder: Path) -> ModelName:
    """A name for the same checkpoint in another folder, or on another machine."""
    if folder.parent == PACKAGED:
        return folder.name
    if model and not Path(model).expanduser().exists():  # The Hub's folders are named by commit.
        return f"{str(model).partition('@')[0]}@{folder.name}"
    return folder.absolute()


@lru_cache(4)
def _reopen(model: ModelName, name: str, fingerprint: str, *options: tuple[str, Any]) -> Predictor:
    predictor = Predictor(model, **dict(options))
    if predictor.fingerprint != fingerprint:
        raise LungXError(f"{name} is another model here than where this predictor was made")
    predictor.name = name
    return predictor


def _embed(folder: Path, weights: str, preprocessing: Preprocessing, film: Film) -> np.ndarray:
    """A graph that format 1 exported gives no embedding, so PyTorch does when it is asked for."""
    return _torch_engine(folder, weights)(preprocessing(film)[None])["embedding"][0]


@lru_cache(1)
def _torch_engine(folder: Path, weights: str) -> "TorchEngine":
    from .torch_engine import TorchEngine

    return TorchEngine(folder, "cpu")


def _itself(film: Any) -> Any:
    return film


def device_for(film_count: int) -> str:
    """A GPU if there is one and the batch repays its start-up."""
    if film_count < _FILMS_WORTH_A_GPU or not shutil.which("nvidia-smi"):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
