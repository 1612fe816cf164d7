"""The training loop, on one device or many."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from timm.utils import ModelEmaV3
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset
from tqdm.auto import tqdm

from ..data.preparation import PreparedFilms
from ..data.sampling import Draws, Films, balancing_weights
from ..data.schema import TRAIN, VALIDATION
from ..models.modeling_base import FilmNetwork
from .batch_norm import ENOUGH_FILMS, FEWEST_FILMS, statistics_of_the_step
from .collapse import check_finite
from .cpu import speed_up_backward
from .devices import loader_workers
from .freezing import freeze
from .models import build_optimizer
from .objectives import Batch, Metrics, Objective
from .run_folder import RunFolder


@dataclass
class Progress:
    """What a resumed run needs beside the weights and the optimiser."""

    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    epoch_outputs: list[list[torch.Tensor]] = field(default_factory=list)
    folds: list[dict[str, Any]] = field(default_factory=list)  # What the finished ones found.


class Loop:
    def __init__(
        self,
        accelerator: Accelerator,
        model: FilmNetwork,
        objective: Objective,
        films: PreparedFilms,
        folder: RunFolder,
        state: dict[str, Any] | None,
    ) -> None:
        self.accelerator, self.objective = accelerator, objective
        self.films, self.folder = films, folder
        self.recipe = recipe = objective.recipe
        per_epoch = recipe.films_per_epoch or films.training_films
        self.epoch_steps = -(-per_epoch // recipe.batch_size)
        self.steps = min(recipe.epochs * self.epoch_steps, recipe.max_steps or 2**62)

        self.frozen = freeze(model, recipe)
        if accelerator.device.type == "cpu":
            speed_up_backward(model)
        self.model = model.to(accelerator.device, memory_format=torch.channels_last)
        self.average = None
        if recipe.weight_averaging:
            memory = max(1, recipe.weight_averaging * self.steps)
            self.average = ModelEmaV3(model, 1 - 1 / memory, use_warmup=True, warmup_power=0.8)
        optimizer, self.scheduler = build_optimizer(model, recipe, self.steps)
        # The scheduler stays unprepared: a prepared one would step once for each process.
        self.wrapped, self.optimizer = accelerator.prepare(model, optimizer)
        self.progress = Progress()
        if state:
            self._restore(state)

    def run(self, title: str | None = None) -> None:
        """Train to the end or to an early stop, and leave the best weights in the model."""
        progress, batches = self.progress, iter(self._training_batches())
        quiet = not self.accelerator.is_main_process
        with tqdm(
            None, title, self.steps, not title, initial=progress.step, unit="step", disable=quiet
        ) as bar:
            while progress.step < self.steps and not self._out_of_patience():
                started = time.perf_counter()
                loss = self._step(batches)
                progress.seconds += time.perf_counter() - started
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                bar.update()
                if progress.step % self.epoch_steps == 0 or progress.step == self.steps:
                    summary = self._end_epoch()
                    if not (quiet or self.films.folds):
                        bar.write(summary)
                    self._save()
                elif progress.step % self.recipe.save_every == 0:
                    self._save()
        self.accelerator.unwrap_model(self.wrapped, keep_fp32_wrapper=False)
        self.model.load_state_dict(progress.best_weights)

    @torch.no_grad()
    def validate(
        self, model: nn.Module, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits and labels of these films or else of validation's, each once, on every process."""
        model.eval()
        films = Films(self.films, self.films.rows(VALIDATION) if rows is None else rows)
        outputs = [
            self.accelerator.gather_for_metrics(self.objective.score(model, batch))
            for batch in self._loader(films)
        ]
        return _join(outputs)

    def _training_batches(self) -> DataLoader[Batch]:
        recipe, rows = self.recipe, self.films.rows(TRAIN)
        table = self.films.table.iloc[rows]
        # With several findings, films that have any are drawn as often as those that have none.
        weights = balancing_weights(table.assign(label=table.stratum > 0), recipe.balance_sources)
        offsets = np.zeros((len(rows), 2), np.float32)
        for emphasis in recipe.emphasis:
            matched = emphasis.matches(table)
            weights[matched] *= emphasis.weight
            offsets[matched] += emphasis.offset, emphasis.map_offset
        size, films = recipe.batch_size, Films(self.films, rows)
        draws = Draws(films, weights, offsets, self.epoch_steps * size, recipe.seed)
        return self._loader(Subset(draws, range(self.progress.step * size, self.steps * size)))

    def _loader(self, dataset: Dataset[Any]) -> DataLoader[Batch]:
        shares = self.recipe.gradient_accumulation * self.accelerator.num_processes
        workers = loader_workers(self.accelerator.device)
        loader = DataLoader(dataset, self.recipe.batch_size // shares, num_workers=workers)
        return self.accelerator.prepare_data_loader(loader)

    def _step(self, batches: Iterator[Batch]) -> float:
        accelerator, recipe, progress = self.accelerator, self.recipe, self.progress
        self.wrapped.train(not self.objective.in_eval_mode)
        for module in self.frozen:
            module.training = False
        parts = [next(batches) for _ in range(recipe.gradient_accumulation)]
        with self._batch_norm_for(parts):
            total = sum(self._add_gradients(batch, part) for part, batch in enumerate(parts))
        if recipe.clip_norm:
            accelerator.clip_grad_norm_(self.model.parameters(), recipe.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        progress.step += 1
        if self.average:
            self.average.update(self.model, progress.step)
        if progress.step < self.steps:
            self.scheduler.step()
        return total

    def _batch_norm_for(self, parts: list[Batch]) -> AbstractContextManager[None]:
        at_once = len(parts[0]["row"])
        if at_once >= min(FEWEST_FILMS, self.recipe.batch_size):
            return nullcontext()
        gathered = self.accelerator.gather(parts)
        whole = {
            key: torch.cat([part[key] for part in gathered])[:ENOUGH_FILMS] for key in parts[0]
        }
        self._seed(len(parts), 0)  # The same on every process.
        return statistics_of_the_step(
            self.model, lambda: self.objective.train_step(self.model, whole)
        )

    def _add_gradients(self, batch: Batch, part: int) -> float:
        """Returns this part's share of the step's loss."""
        accelerator, parts = self.accelerator, self.recipe.gradient_accumulation
        self._seed(part, accelerator.process_index)
        with accelerator.no_sync(self.wrapped) if part < parts - 1 else nullcontext():
            loss, logits, labels = self.objective.train_step(self.wrapped, batch)
            accelerator.backward(loss / parts)
        outputs = [values.cpu() for values in accelerator.gather([logits.detach(), labels])]
        self.progress.epoch_outputs.append(outputs)
        if not accelerator.scaler:  # A scaler expects overflows, and skips those steps.
            check_finite(outputs[0].numpy())
        return loss.item() / parts

    def _seed(self, part: int, process: int) -> None:
        """By position in the run, so that resuming needs no generator's state."""
        position = [self.recipe.seed, self.progress.step, part, process]
        torch.manual_seed(np.random.SeedSequence(position).generate_state(1)[0])

    def _end_epoch(self) -> str:
        progress = self.progress
        candidate = self.average.module if self.average else self.model
        epoch = len(progress.history) + 1
        if films := len(self.films.rows(VALIDATION)):
            logits, labels = self.validate(candidate)
            check_finite(logits)
            validation = self.objective.metrics(logits, labels)
        else:  # The run on all films is known by its folds.
            earlier = pd.DataFrame(
                [fold["history"][epoch - 1][VALIDATION] for fold in progress.folds], dtype=float
            )
            validation = {
                name: None if np.isnan(mean) else mean for name, mean in earlier.mean().items()
            }
        train = self.objective.metrics(*_join(progress.epoch_outputs))
        progress.epoch_outputs.clear()
        # A fold's films must choose nothing, so it keeps its last epoch.
        if (
            epoch == 1
            or self.films.folds
            or self._merit(validation) > self._merit(self._best_metrics())
        ):
            progress.best_epoch = epoch
            progress.best_weights = {
                name: values.to("cpu", copy=True) for name, values in candidate.state_dict().items()
            }
        progress.history.append(
            {
                "epoch": epoch,
                "step": progress.step,
                "learning_rate": max(self.scheduler.get_last_lr()),
                "validation_films": films,
                TRAIN: train,
                VALIDATION: validation,
            }
        )
        named = {
            f"{s}/{k}": v for s in (TRAIN, VALIDATION) for k, v in progress.history[-1][s].items()
        }
        if len(progress.folds) == self.films.folds:
            self.accelerator.log({k: v for k, v in named.items() if v is not None}, progress.step)
        kinds = ("loss", "accuracy", "auc")
        shown = [
            f"{k} {v:.4f}" for k, v in validation.items() if k.startswith(kinds) and v is not None
        ]
        best = " (best so far)" if progress.best_epoch == epoch else ""
        return f"Epoch {epoch}: validation {', '.join(shown)}{best}"

    def _best_metrics(self) -> Metrics:
        return dict(self.progress.history[self.progress.best_epoch - 1][VALIDATION])

    def _merit(self, metrics: Metrics) -> tuple[float, float]:
        """The main finding's AUC counts as much as the others' mean. The loss breaks a tie."""
        others = [value for name, value in metrics.items() if name.startswith("auc/") and value]
        auc = (metrics.get("auc") or 0.0) + (float(np.mean(others)) if others else 0.0)
        return auc * (self.recipe.select_by == "auc"), -(metrics["loss"] or 0.0)

    def _out_of_patience(self) -> bool:
        return len(self.progress.history) - self.progress.best_epoch >= self.recipe.patience

    def _stateful(self) -> dict[str, Any]:
        parts = {"model": self.model, "optimizer": self.optimizer, "scheduler": self.scheduler}
        optional = {"scaler": self.accelerator.scaler, "average": self.average}
        return parts | {name: part for name, part in optional.items() if part}

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            state = {name: part.state_dict() for name, part in self._stateful().items()}
            self.folder.save_state(state | {"progress": vars(self.progress)})

    def _restore(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            if name in state:
                part.load_state_dict(state[name])
        self.progress = Progress(**state["progress"])
        self.accelerator.print(f"Resuming at step {self.progress.step} of {self.steps}")


def _join(outputs: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Each with a row for every film."""
    logits, labels = (
        torch.cat([part.reshape(len(part), -1) for part in column]).cpu().numpy()
        for column in zip(*outputs, strict=True)
    )
    return logits, labels
