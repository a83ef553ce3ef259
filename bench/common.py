"""What the benchmarks share: inputs, clocks and tables."""

import ctypes
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import geowhiten as gw

COVARIANCE = gw.Exponential(length_scale=0.1, variance=1.0, nugget=0.1)


def data_folder():
    if "GEOWHITEN_DATA" not in os.environ:
        sys.exit("Set GEOWHITEN_DATA to the folder of public data sets; see docs/benchmarks.md.")
    return Path(os.environ["GEOWHITEN_DATA"])


def pm25_splits():
    """The 72 ways to hold out five occupied cells of a 5 x 5 grid, no two in one band."""
    table = pd.read_csv(data_folder() / "pm25.csv")
    y = table.pop("pm25").to_numpy()
    east, north = (pd.cut(table[name], 5, labels=False) for name in ("longitude", "latitude"))
    for bands in itertools.permutations(range(5)):
        test = np.take(bands, east) == north.to_numpy()
        if east[test].nunique() == 5:
            yield table[~test], y[~test], table[test], y[test]


def make_sites(kind, n, rng):
    """Coordinates, and a covariance that suits them."""
    uniform = rng.random((n, 2))
    if kind == "gridded":
        side = int(np.ceil(n**0.5))
        return np.column_stack(np.divmod(np.arange(n), side)) / side, COVARIANCE
    if kind == "clustered":
        cluster = rng.integers(40, size=n)
        spread = 10 ** rng.uniform(-5, -1.5, (40, 1))
        return rng.random((40, 2))[cluster] + spread[cluster] * rng.normal(size=(n, 2)), COVARIANCE
    if kind == "geographic":
        degrees = np.column_stack(
            [360 * uniform[:, 0], np.degrees(np.arcsin(2 * uniform[:, 1] - 1))]
        )
        return degrees, COVARIANCE.replace(length_scale=1_000, geographic=True)
    if kind == "space-time":
        sites = np.column_stack([uniform, 365 * rng.random(n)])
        return sites, COVARIANCE.replace(length_scale=(0.1, 0.1, 30))
    layouts = {
        "uniform": uniform,
        "repeated": uniform[rng.integers(n // 100 + 1, size=n)],
        "collinear": uniform[:, :1] * [1, 2],
        "transects": np.column_stack([np.floor(uniform[:, 0] * 10) / 10, uniform[:, 1]]),
    }
    return layouts[kind], COVARIANCE


def timed(call, budget=1.5):
    """The least seconds of as many runs as fit the budget, and the last result."""
    time.sleep(0.15 * (budget > 0.5))  # lets another library's threads stop spinning
    best, deadline = np.inf, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() > deadline:
            return best, result
        del result


def peak_memory(call):
    """The bytes by which a call raises the resident memory of this process (Linux)."""

    def read(field):
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would hide the call's
    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS:")
    call()
    return read("VmHWM:") - before


def run_command(*arguments):
    """The seconds and the peak resident bytes of one run of the command line."""
    # The peak is read inside: getrusage would report that of this process, if it is greater.
    code = (
        "import atexit, pathlib, geowhiten.cli;"
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text()));"
        "geowhiten.cli.main()"
    )
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", code, *map(str, arguments)], text=True, stderr=subprocess.STDOUT
    )
    return time.perf_counter() - start, 1024 * int(output.split("VmHWM:")[1].split()[0])


def rmse(predicted, y):
    return float(np.sqrt(np.mean((np.asarray(predicted) - y) ** 2)))


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    """One line of a Markdown table."""
    texts = [f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("|", " | ".join(texts), "|", flush=True)
