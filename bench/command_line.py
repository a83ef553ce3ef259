"""The command line's overhead and memory.

It uses only what every release has, so running it under two versions compares them.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import geowhiten as gw
from common import COVARIANCE, heading, row, run_command, timed

rng = np.random.default_rng()
NAMES = ["x", "y", *(f"feature{i}" for i in range(10)), "z"]

heading("Measure", "Value")
with tempfile.TemporaryDirectory() as scratch:
    train, new, out, model = (
        Path(scratch, name) for name in ("train.parquet", "new.parquet", "out.parquet", "m.gw")
    )
    data = rng.random((1_000_000, 13))
    pq.write_table(pa.table(list(data.T), NAMES), train)
    coords, values = data[:, :2].copy(), data[:, 2:].copy()
    library = timed(lambda: gw.Whitener(coords, COVARIANCE).whiten(values), 3)[0]
    files = timed(lambda: pq.write_table(pq.read_table(train), out, use_dictionary=False), 3)[0]
    command = min(
        run_command("whiten", train, "--target", "z", "--covariance", COVARIANCE, "-o", out)[0]
        for _ in range(3)
    )
    row("whiten, 1 million rows", f"{command:.2f} s")
    row("The library call; the bare read and write", f"{library:.2f} s; {files:.2f} s")
    row("whiten over their sum", f"{command / (library + files):.2f}")

    pq.write_table(pa.table(list(data[:20_000].T), NAMES), train)
    run_command(
        "fit",
        train,
        "--target",
        "z",
        "--learner",
        "linear",
        "--covariance",
        COVARIANCE,
        "-o",
        model,
    )
    for millions in (1, 10):
        with pq.ParquetWriter(new, pq.read_schema(train)) as writer:
            for _ in range(millions):
                writer.write_table(pa.table(list(rng.random((13, 1_000_000))), NAMES))
        seconds, peak = run_command("predict", model, new, "-o", out)
        row(f"predict, {millions} million rows", f"{seconds:.1f} s, {peak / 1e6:.0f} MB at peak")

    text, out = Path(scratch, "table.csv"), Path(scratch, "out.csv")
    sites = pa.array([f"site {number}" for number in range(len(data))])
    table = pa.table([sites, *data.round(6).T], ["site", *NAMES])
    for quoting, kind in (("none", "CSV"), ("needed", "CSV with quotes")):
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(quoting_style=quoting))
        for arguments in (
            ["whiten", text, "--target", "z", "--covariance", COVARIANCE],
            ["predict", model, text],
        ):
            seconds, peak = min(run_command(*arguments, "-o", out) for _ in range(3))
            label = f"{arguments[0]}, 1 million rows of {kind}"
            row(label, f"{seconds:.1f} s, {peak / 1e6:.0f} MB at peak")

usage = [sys.executable, "-m", "geowhiten", "--help"]
row("--help", f"{timed(lambda: subprocess.check_output(usage))[0]:.2f} s")
