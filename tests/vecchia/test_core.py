"""The extension refuses any array that would take it outside its memory."""

import numpy as np
import pytest

from geowhiten import _core

SITES, VALUES, NOTHING = np.random.default_rng(0).random((40, 2)), np.ones((40, 3)), np.empty(0)
ROWS, NEIGHBORS, ORDER = _core.order_and_link(SITES, SITES[0], 5, 1)
GRAPH, TREE = (ROWS, NEIGHBORS), _core.Tree(SITES, 1)
KERNEL = (np.eye(2), [("table", 1.0, 1.0, _core.tabulate("matern", 1))], 0.1)
OPERATOR = GRAPH, *_core.conditionals(SITES, None, GRAPH, NOTHING, KERNEL, 1)[:2]
PLANES, ONES = np.tile(np.int32([0, 1]), (40, 1)), np.ones(40)
CALLS = {
    "link": (TREE.link, SITES, 4, PLANES, 1),
    "order": (_core.order_and_link, SITES, SITES[0], 5, 1),
    "earlier": (_core.link_earlier, SITES, ROWS, 5, 1),
    "matrix": (_core.covariance_matrix, SITES, SITES, KERNEL, 1),
    "conditionals": (_core.conditionals, SITES, SITES, GRAPH, ONES, KERNEL, 1),
    "sums": (
        _core.likelihood_sums,
        SITES,
        GRAPH,
        ONES,
        KERNEL,
        VALUES,
        ONES,
        [("metric", 0, np.eye(2))],
        1,
    ),
    "nearby": (
        lambda *arrays: TREE.nearby_means(*arrays, np.int32([3, 99]), True, 1),
        SITES,
        VALUES,
    ),
    "surface": (_core.krige_surface, TREE, ONES, VALUES, KERNEL, 8, False, SITES, True, 1),
    "whiten": (_core.whiten, *OPERATOR, VALUES, VALUES, VALUES.copy(), 1),
    "in order": (_core.recorrelate_in_order, *OPERATOR, ORDER, VALUES),
    "nearby order": (_core.recorrelate_nearby, *OPERATOR, VALUES, 1),
    "variogram": (_core.variogram_sums, SITES, ONES, np.arange(3.0), 2, np.ones((40, 4)), 1.0, 1),
    "moran": (_core.moran_sums, TREE.link(SITES, 4, PLANES[:0], 1), ONES, 1),
}


def damaged(value):
    """Each way to spoil one part of a value, and whether that must be refused."""
    if isinstance(value, tuple | list):
        for place, item in enumerate(value):
            for spoiled, fatal in damaged(item):
                yield type(value)([*value[:place], spoiled, *value[place + 1 :]]), fatal
    elif isinstance(value, np.ndarray):
        yield value[None], True
        for shorter in (value[:-1], value[..., :-1], value[:0], value[..., :0]):
            yield shorter.copy(), False
        integers = value.dtype.kind == "i"
        for fill in (40, -2, 2**31 - 1) if integers else (np.nan, np.inf, -1e300, 0):
            yield np.full_like(value, fill), integers
    elif type(value) is int:
        yield from [(-1, True), (2**40, True)]
    elif isinstance(value, float):
        yield from [(np.nan, False), (0.0, False), (-np.inf, False)]


@pytest.mark.parametrize("name", CALLS)
def test_a_damaged_argument_is_refused_or_harmless(name):
    function, *arguments = CALLS[name]
    function(*arguments)
    for spoiled, fatal in damaged(arguments):
        try:
            function(*spoiled)
        except (ValueError, TypeError):
            continue
        assert not fatal, spoiled


def test_a_cycle_of_neighbors_is_refused():
    following = np.roll(ROWS, 1)[:, None].repeat(5, axis=1)
    with pytest.raises(ValueError, match="cycle"):
        _core.recorrelate_nearby((ROWS, following), *OPERATOR[1:], VALUES, 1)
