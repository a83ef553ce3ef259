import numpy as np
import pytest
from numpy.testing import assert_array_equal

import geowhiten as gw
import reference
from sites import KINDS, make_sites


@pytest.mark.parametrize("kind", KINDS)
def test_each_row_is_tested_once_in_folds_of_like_size(kind):
    tests = [test for _, test in gw.BlockKFold().split(make_sites(kind, 2_000))]
    assert_array_equal(np.sort(np.concatenate(tests)), np.arange(2_000))
    assert max(map(len, tests)) < 2 * min(map(len, tests))


def test_blocks_are_held_out_whole(coords):
    blocks = np.floor((coords - coords.min(axis=0)) / 0.25) @ [1, 10]
    for train, test in gw.BlockKFold(4, block_size=0.25).split(coords):
        assert not set(blocks[train]) & set(blocks[test])


def test_a_buffer_drops_exactly_the_rows_within_it(coords):
    sphere = reference.to_sphere(coords)
    for train, test in gw.BlockKFold(buffer=10, geographic=True).split(coords):
        gaps = reference.squared_distances(sphere, sphere[test]).min(axis=1)
        assert_array_equal(train, np.flatnonzero(gaps > 100))


def test_too_few_blocks_are_refused(coords):
    with pytest.raises(ValueError, match="too few for 5 splits"):
        next(gw.BlockKFold(block_size=9).split(coords))
