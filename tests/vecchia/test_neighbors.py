import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import geowhiten as gw
import reference
from sites import KINDS, make_sites

COVARIANCE = gw.Exponential(length_scale=0.3, variance=1, nugget=0.1)

layouts = given(
    kind=st.sampled_from(KINDS),
    n=st.integers(1, 500),
    dimensions=st.sampled_from([1, 2, 2, 3, 4, 20]),
    count=st.sampled_from([1, 3, 10, 30, 130]),
    seed=st.integers(0, 1000),
)


@settings(max_examples=150)
@layouts
def test_order_and_neighbors_equal_brute_force(kind, n, dimensions, count, seed):
    coords = make_sites(kind, n, dimensions, seed)
    whitener = gw.Whitener(coords, COVARIANCE, n_neighbors=count)
    order = reference.maxmin_order(coords)
    assert_array_equal(whitener.order, order)
    assert_array_equal(whitener.neighbors, reference.earlier_neighbors(coords, order, count))


@settings(max_examples=100)
@layouts
def test_new_sites_get_their_nearest_distinct_training_sites(kind, n, dimensions, count, seed):
    coords = make_sites(kind, n, dimensions, seed)
    targets = np.vstack([make_sites(kind, 30, dimensions, seed + 1), coords[:9], coords[:9] + 0.5])
    distinct = np.unique(coords, axis=0, return_index=True)[1]
    assert_array_equal(
        gw.Whitener(coords, COVARIANCE, n_neighbors=count).at(targets).neighbors,
        [reference.nearest(coords, distinct, target, count) for target in targets],
    )


@pytest.mark.parametrize("kind", KINDS)
def test_racing_threads_find_the_exact_order(kind):
    coords = make_sites(kind, 9_000)
    order = reference.maxmin_order(coords)
    for n_jobs in (2, 7, 16):
        assert_array_equal(
            gw.Whitener(coords, COVARIANCE, n_neighbors=1, n_jobs=n_jobs).order, order
        )


def test_neighbors_are_chosen_in_the_stretched_metric(coords):
    whitener = gw.Whitener(coords, COVARIANCE.replace(anisotropy=(90, 0.2)), n_neighbors=5)
    order = reference.maxmin_order(coords * [1, 5])
    assert_array_equal(whitener.neighbors, reference.earlier_neighbors(coords * [1, 5], order, 5))
