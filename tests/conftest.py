import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from matplotlib import pyplot

import geowhiten as gw

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")  # for the programs that tests start
pyplot.switch_backend("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def coords():
    return np.random.default_rng(1).random((120, 2))


@pytest.fixture
def covariance():
    return gw.Exponential(length_scale=0.25, variance=2.0, nugget=0.3)


@pytest.fixture
def y(coords, covariance):
    return gw.simulate(coords, covariance, random_state=2)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets; docs/benchmarks.md lists them."""
    folder = os.environ.get("GEOWHITEN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GEOWHITEN_DATA does not name a folder with the public data sets")
    return Path(folder)


@pytest.fixture
def meuse(data):
    return pd.read_csv(data / "meuse.csv")


@pytest.fixture
def gstat(data):
    """Reads a table that gstat computed for the Meuse data; they lie beside the data folder."""
    if not (folder := data.parent / "reference").is_dir():
        pytest.skip(f"gstat's values are not in {folder}")
    return lambda name: pd.read_csv(folder / f"meuse_{name}.csv")
