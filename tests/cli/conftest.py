import shlex

import numpy as np
import pandas as pd
import pytest

import geowhiten as gw
from geowhiten.cli import run


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and returns what it said. A failure is one line."""
    monkeypatch.chdir(tmp_path)

    def call(command, fails=False):
        status, (out, error) = run(shlex.split(command)), capsys.readouterr()
        assert bool(status) == fails, error
        assert not list(tmp_path.glob(".geowhiten*"))
        if fails:
            assert error.splitlines()[-1].startswith("Error: ")
        return error.splitlines()[-1] if fails else out + error

    return call


@pytest.fixture
def table(cli, coords, covariance, rng):
    """Also written as train.csv."""
    rain = rng.random(120).round(4)
    z = 10 + 3 * rain + gw.simulate(coords, covariance, random_state=0)
    ids = [f"s{row:03}" for row in range(120)]
    frame = pd.DataFrame({"id": ids, "x": coords[:, 0], "y": coords[:, 1], "rain": rain, "z": z})
    frame[["x", "y", "z"]] = np.round(frame[["x", "y", "z"]], 5)
    frame.to_csv("train.csv", index=False)
    return frame
