"""How many threads this process may use."""

import os

_SET_BY_LAUNCHERS = ("ACCELERATE_MIXED_PRECISION", "TORCHELASTIC_RUN_ID")


def usable_cores() -> int:
    """Every core, unless the user has set OMP_NUM_THREADS lower. A launcher's own 1 is ignored."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    least = 2 if any(name in os.environ for name in _SET_BY_LAUNCHERS) else 1
    return min(cores, int(wanted)) if wanted.isdecimal() and int(wanted) >= least else cores
