import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geowhiten as gw
import reference


@pytest.fixture
def profiles(rng):
    """Forty places, each at the same six depths."""
    lon, lat = np.repeat(rng.random((2, 40)), 6, axis=1)
    return pd.DataFrame({"depth": np.tile([0, 5, 15, 30, 60, 99], 40), "lon": lon, "lat": lat})


@pytest.mark.parametrize("along", [None, "depth"])
def test_a_variogram_takes_one_kind_of_lag_at_a_time(profiles, rng, along):
    z, edges = rng.normal(size=240), [0, 10, 30, 70]
    sphere = reference.to_sphere(profiles[["lon", "lat"]].to_numpy())
    first, second = np.triu_indices(240, 1)
    across = np.linalg.norm(sphere[first] - sphere[second], axis=1)
    down = np.abs(np.subtract(*profiles.depth.to_numpy()[[first, second]]))
    lag, other = (down, across) if along else (across, down)
    squares = pd.Series((z[first] - z[second]) ** 2 / 2)[other == 0]
    expected = squares.groupby(pd.cut(lag[other == 0], edges), observed=True)
    found = gw.variogram(profiles, z, bins=edges, along=along)
    assert_allclose(found.semivariance, expected.mean())
    assert_array_equal(found.pairs, expected.size())


def test_the_unit_of_a_time_changes_nothing(rng):
    table = pd.DataFrame(rng.random((900, 3)), columns=["time", "x", "y"])  # no time repeats
    z = np.sin(9 * table.x) + 5 * table.time
    seconds, dates = table.assign(time=1e7 * table.time), table.rename(columns={"time": "when"})
    dates["when"] = pd.to_datetime(1e7 * table.time, unit="s").dt.strftime("%d %b %Y %H:%M:%S")
    for other in (seconds, dates):
        assert_allclose(gw.variogram(other, z).semivariance, gw.variogram(table, z).semivariance)
        assert gw.morans_i(other, z) == pytest.approx(gw.morans_i(table, z))
        folds = (gw.BlockKFold(coords=list(other)).split(other), gw.BlockKFold().split(table))
        assert_array_equal(*(next(each)[1] for each in folds))
    assert gw.variogram(table, z).semivariance[0] < 0.05 * z.var()  # its pairs are close in time


def test_moran_compares_rows_of_one_depth(profiles, rng):
    z = rng.normal(size=40)
    on_map = gw.morans_i(profiles[["lon", "lat"]][::6], z).statistic
    assert gw.morans_i(profiles, np.repeat(z, 6)).statistic == pytest.approx(on_map)


def test_x_y_and_z_share_their_unit_unless_told(rng):
    table, z = pd.DataFrame(rng.random((99, 3)), columns=["x", "y", "z"]), rng.normal(size=99)
    assert_array_equal(gw.variogram(table, z).pairs, gw.variogram(table.to_numpy(), z).pairs)
    assert gw.variogram(table, z, along="map").pairs.sum() < 99 * 99**0.5
    with pytest.raises(ValueError, match="time or depth"):
        gw.variogram(table, z, along="x")
