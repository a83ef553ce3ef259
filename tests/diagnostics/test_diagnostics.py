import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import geowhiten as gw
import reference


def brute_variogram(sites, values, edges, keep=True):
    distances = np.sqrt(reference.squared_distances(sites, sites))
    pairs = np.triu(np.ones_like(distances, bool), 1) & keep
    squares = np.subtract.outer(values, values)[pairs] ** 2
    counts = np.histogram(distances[pairs], edges)[0]
    return counts, np.histogram(distances[pairs], edges, weights=squares)[0] / counts / 2


def test_the_variogram_equals_gstat(meuse, gstat):
    expected = gstat("variogram")
    found = gw.variogram(meuse[["x", "y"]], np.log(meuse.zinc), bins=[0, *expected.upper])
    assert_array_equal(found.pairs, expected.pairs)
    assert_allclose(
        [found.distance, found.semivariance], [expected.distance, expected.semivariance], 1e-8
    )


def test_a_directional_variogram_equals_brute_force(coords, y):
    east, north = (np.subtract.outer(column, column) for column in coords.T)
    keep = np.abs((np.degrees(np.arctan2(east, north)) - 160 + 90) % 180 - 90) <= 30
    edges = [0.05, 0.1, 0.3, 0.9]
    found = gw.variogram(coords, y, bins=edges, azimuth=160, tolerance=30)
    assert_allclose([found.pairs, found.semivariance], brute_variogram(coords, y, edges, keep))


def test_a_geographic_variogram_equals_brute_force(coords, y):
    degrees, edges = coords * [360, 180] - [0, 90], [0, 2000, 5000, 12000]
    found = gw.variogram(degrees, y, bins=edges, geographic=True)
    assert_allclose(
        [found.pairs, found.semivariance], brute_variogram(reference.to_sphere(degrees), y, edges)
    )


def test_a_sampled_variogram_is_near_the_exact_one_and_keeps_short_lags(
    rng, covariance, monkeypatch
):
    coords, edges = rng.random((12_000, 2)), [0, 0.002, 0.05, 0.2, 0.5]
    values = gw.simulate(coords, covariance, random_state=0)
    exact = gw.variogram(coords, values, bins=edges)
    monkeypatch.setattr("geowhiten._diagnostics.variogram.EXACT_PAIRS", 0)
    monkeypatch.setattr("geowhiten._diagnostics.variogram.PAIRS_PER_PASS", 300_000)
    sampled = gw.variogram(coords, values, bins=edges)
    assert sampled.pairs[0] == exact.pairs[0]
    assert sampled.pairs[-1] < exact.pairs[-1] / 10
    assert_allclose(sampled.semivariance, exact.semivariance, rtol=0.02)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_neighbors", [3, 8])
def test_morans_i_equals_esda(rng, coords, y, n_neighbors):
    from esda import Moran
    from libpysal.weights import KNN

    values = y + 4 * rng.normal(size=len(y))
    peer = Moran(values, KNN.from_array(coords, k=n_neighbors), permutations=0)
    assert_allclose(
        gw.morans_i(coords, values, n_neighbors=n_neighbors), [peer.I, peer.p_norm], 1e-9
    )


def test_bad_input_is_named(coords, y):
    with pytest.raises(ValueError, match="must be finite and rise"):
        gw.variogram(coords, y, bins=[1, 0])
    with pytest.raises(ValueError, match="all equal"):
        gw.morans_i(coords, np.ones(120))
