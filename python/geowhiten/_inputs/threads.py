"""How many threads a call gets."""

import functools
import math
import os
from numbers import Integral
from pathlib import Path

from .. import _core


@functools.cache
def _quota() -> float:
    """The processors that a Linux container may keep busy, which OpenMP does not look at."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        paths = [Path("/sys/fs/cgroup", name) for name in files]
        if all(os.access(path, os.R_OK) for path in paths):
            quota, period = " ".join(path.read_text() for path in paths).split()
            return math.ceil(int(quota) / int(period)) if quota.isdigit() else math.inf
    return math.inf


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean the current OpenMP limit, -2 one fewer, and so on."""
    if n_jobs is None:
        n_jobs = -1
    elif not isinstance(n_jobs, Integral) or not 0 < abs(n_jobs) <= 1024:
        raise ValueError(f"n_jobs must be None, or from 1 to 1024, or negative; not {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    return max(1, int(min(_core.thread_limit(), _quota()) + 1 + n_jobs))
