"""Setting up Accelerate for a recipe."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import gather_object

from ..cores import usable_cores
from ..errors import LungXError
from .cpu import has_native_bfloat16, keep_freed_memory, run_muon_in_float32
from .recipe import Recipe

# Films are decoded before the processes meet, and one machine may take hours longer than another.
_MEETING_TIMEOUT = timedelta(hours=24)
_GPU_LOADERS = 4


def is_main_process() -> bool:
    """Known from the launcher, before the process group exists."""
    return int(os.environ.get("RANK", 0)) == 0


def loader_workers(device: torch.device) -> int:
    """On a CPU they would only take cores from the network."""
    return 0 if device.type == "cpu" else min(_GPU_LOADERS, usable_cores())


def check_batch_size(recipe: Recipe) -> None:
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if recipe.batch_size % (processes * recipe.gradient_accumulation):
        raise LungXError(
            f"batch_size is {recipe.batch_size}: expected a multiple of the processes "
            f"({processes}) times gradient_accumulation ({recipe.gradient_accumulation})"
        )


def start_accelerator(recipe: Recipe, folder: Path, trackers: list[str]) -> Accelerator:
    try:
        accelerator = Accelerator(
            mixed_precision=_precision(recipe),
            log_with=list(trackers) or None,
            project_dir=folder / "logs",
            kwargs_handlers=[InitProcessGroupKwargs(timeout=_MEETING_TIMEOUT)],
        )
    except ValueError as error:
        raise LungXError(str(error)) from error
    if trackers and len(accelerator.log_with) < len(trackers) and "all" not in trackers:
        raise LungXError(f"install the package of each tracker: {', '.join(trackers)}")
    if accelerator.device.type == "cpu":
        keep_freed_memory()
        if not has_native_bfloat16():
            run_muon_in_float32()
        # The launcher leaves each process one thread.
        torch.set_num_threads(max(1, usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    else:
        torch.backends.cudnn.benchmark = True
    settings = {k: v for k, v in recipe.public().items() if isinstance(v, int | float | str)}
    accelerator.init_trackers("lungx", settings)
    return accelerator


def _precision(recipe: Recipe) -> str:
    """`auto` takes the launcher's precision if it names one, and else bf16 where it is fast."""
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision
    if (launched := os.environ.get("ACCELERATE_MIXED_PRECISION", "no")) != "no":
        return launched
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if has_native_bfloat16() else "no"


def check_agreement(things: dict[str, object]) -> None:
    """Machines that differ in one of these would train apart, or wait for each other for ever."""
    digests = {what: sha256(repr(thing).encode()).hexdigest() for what, thing in things.items()}
    for rank, theirs in enumerate(everyones := gather_object([digests])):
        if odd := [what for what in digests if theirs[what] != everyones[0][what]]:
            raise LungXError(
                f"processes 0 and {rank} have different {odd[0]}: every machine needs the same "
                "films and recipe, and the output folder on a shared disk"
            )


@contextmanager
def noticing_lost_processes() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Gloo has no error class of its own.
        if not re.search(r"(?i)by peer|remote process exited", str(error)):
            raise
        raise LungXError(
            "another process of this run has stopped: start them all again, and go on with --resume"
        ) from error
