"""Times every public operation through every interface, beside a peer where one finishes.

By default one setting at a time departs from 50,000 uniform sites, 30 neighbours, the fastest
instruction set and all threads; sizes and layouts are crossed. --quick takes some minutes, and
--full crosses everything, which takes many hours. Seeds are fresh on each run.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from common import heading, peak_memory, row, timed
from geowhiten import _core
from operations import Case

SIZES = [100, 5_000, 50_000, 1_000_000]
LAYOUTS = ["uniform", "clustered", "gridded", "geographic", "space-time"]
NEIGHBORS = [30, 10, 60]
SETS = _core.instruction_sets()[::-1]
THREADS = sorted({1, _core.thread_limit()}, reverse=True)


def settings(options):
    if options.full:
        return itertools.product(SIZES, LAYOUTS, NEIGHBORS, SETS, THREADS)
    usual = 30, SETS[0], THREADS[0]
    if options.quick:
        return [(100, "gridded", *usual), (5_000, "uniform", *usual), (5_000, "geographic", *usual)]
    departures = [(m, *usual[1:]) for m in NEIGHBORS[1:]] + [
        (30, name, THREADS[0]) for name in SETS[1:]
    ]
    departures += [(30, SETS[0], threads) for threads in THREADS[1:]]
    return [(n, layout, *usual) for n in SIZES for layout in LAYOUTS] + [
        (50_000, "uniform", *each) for each in departures
    ]


def measure(n, layout, neighbors, label, only):
    with tempfile.TemporaryDirectory() as folder:
        for name, ours, peer in Case(int(n), layout, int(neighbors), Path(folder)).operations(only):
            seconds, result = timed(ours, 0.2)
            peak = (
                result[1]
                if name.startswith("geowhiten")
                else peak_memory(ours)
                if seconds < 2
                else np.nan
            )
            beside = ""
            if peer:
                if peer.reuses:
                    peer.call()
                peer_time, theirs = timed(peer.call, 0.2)
                peer.check(result, theirs)
                beside = f"{peer_time / seconds:.3g}x {peer.name}"
            row(label, name, seconds, f"{peak / 1e6:.0f}", beside)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true")
parser.add_argument("--full", action="store_true")
parser.add_argument("--only", default="", help="the operations whose names hold this text")
parser.add_argument("--case", nargs=4, help=argparse.SUPPRESS)
options = parser.parse_args()
warnings.simplefilter("ignore")
if options.case:
    measure(*options.case, options.only)
else:
    heading(
        "Rows, layout, neighbours, instructions, threads",
        "Operation",
        "Seconds",
        "Peak MB",
        "Faster than",
    )
    for case in settings(options):
        variables = {"GEOWHITEN_INSTRUCTION_SET": case[3], "OMP_NUM_THREADS": str(case[4])}
        arguments = [
            "--only",
            options.only,
            "--case",
            *map(str, case[:3]),
            " ".join(map(str, case)),
        ]
        subprocess.run(
            [sys.executable, __file__, *arguments], env=os.environ | variables, check=True
        )
