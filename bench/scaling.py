"""How the whole transform of 11 columns scales with rows, threads, processors and layouts."""

import os
import subprocess
import sys

import numpy as np

import geowhiten as gw
from common import heading, make_sites, peak_memory, row, timed
from geowhiten import _core

rng = np.random.default_rng()


def transform(n, kind="uniform", n_jobs=None):
    (coords, covariance) = make_sites(kind, n, rng)
    values = rng.random((n, 11))
    out = np.ones((n, 11))
    return lambda: gw.Whitener(coords, covariance, n_jobs=n_jobs).whiten(values, out=out)


def in_new_process(*arguments, **variables):
    output = subprocess.check_output(
        [sys.executable, __file__, *map(str, arguments)], env=os.environ | variables
    )
    return list(map(float, output.split()))


def main():
    heading("Rows", "Seconds", "Times the row above", "Peak bytes a site")
    previous = np.nan
    for n in (50_000, 1_000_000, 10_000_000):
        seconds, peak = in_new_process(n)
        row(n, seconds, f"{seconds / previous:.1f}", round(peak / n))
        previous = seconds

    heading("Rows", "Threads", "Faster than one thread by")
    for n in (50_000, 1_000_000):
        alone = timed(transform(n, n_jobs=1), 4)[0]
        for threads in 2 ** np.arange(1, _core.thread_limit().bit_length()):
            row(n, threads, f"{alone / timed(transform(n, n_jobs=threads), 4)[0]:.2f}x")

    heading("Instruction set", "Seconds for 50,000")
    for name in _core.instruction_sets():
        row(name, in_new_process(50_000, GEOWHITEN_INSTRUCTION_SET=name)[0])

    kinds = ["repeated", "gridded", "collinear", "transects", "clustered"]
    heading("Time over that of uniform sites", *kinds)
    for n in (100_000, 1_000_000):
        uniform = timed(transform(n))[0]
        row(n, *(f"{timed(transform(n, kind))[0] / uniform:.2f}" for kind in kinds))

    heading(
        "Training rows", "Whitener.at for one site, microseconds", "Kriging.predict for one row"
    )
    for n in (5_000, 1_000_000):
        coords, covariance = make_sites("uniform", n, rng)
        whitener = gw.Whitener(coords, covariance)
        model = gw.Kriging(covariance=covariance).fit(coords, coords[:, 0])
        row(
            n,
            *(
                round(1e6 * timed(lambda call=call: call([[0.5, 0.5]]))[0])
                for call in (whitener.at, model.predict)
            ),
        )

    code = (
        "import time, numpy; start = time.perf_counter();"
        "from geowhiten import Whitener; print(time.perf_counter() - start)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))
    print(f"\nImporting Whitener after NumPy: {1e3 * seconds:.0f} ms")


if sys.argv[1:]:
    call = transform(int(sys.argv[1]))
    peak = peak_memory(call)
    print(timed(call, max(3, int(sys.argv[1]) / 300_000))[0], peak)
else:
    main()
