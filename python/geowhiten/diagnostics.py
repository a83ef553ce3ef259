"""Measures of spatial correlation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _core, _limits
from ._checks import Reals, Table, as_count, as_neighbor_count, as_number, as_reals, as_vector
from ._geometry import NO_PLANES, Geographic, Space, local_axes
from ._threads import count_threads

EXACT_PAIRS = 250_000_000  # among all rows, up to which every bin is exact
PAIRS_PER_PASS = 30_000_000


@dataclass(frozen=True, eq=False)
class Variogram:
    """One entry for each bin that holds a pair."""

    distance: Reals  # the mean over the bin's pairs
    semivariance: Reals
    pairs: np.ndarray[tuple[int, ...], np.dtype[np.int64]]  # the number used
    geographic: bool  # whether distances are kilometres
    azimuth: float | None


class MoransI(NamedTuple):
    statistic: float
    p_value: float


def variogram(
    coords: Table,
    values: Table,
    *,
    bins: int | Sequence[float] = 15,
    azimuth: float | None = None,
    tolerance: float = 22.5,
    geographic: Geographic = "auto",
    n_jobs: int | None = None,
) -> Variogram:
    """Half the mean squared difference between pairs of rows, by their distance.

    It is exact up to 250 million pairs (22,361 rows). Above that, each bin uses the pairs within
    fixed random groups of rows, as few groups as keep it near 30 million, so short lags stay exact.

    Parameters
    ----------
    coords : array or DataFrame of shape (n, d)
    values : array of shape (n,)
    bins : int or sequence of float
        A number of equal bins out to a third of the data's diagonal, or their edges. A bin includes
        its upper edge, and the first includes 0.
    azimuth, tolerance : float
        Keep only pairs within `tolerance` degrees of this direction, clockwise from north.
    geographic, n_jobs
        As for `Whitener`.

    Returns
    -------
    Variogram
        With the arrays `distance`, `semivariance` and `pairs`. Empty bins are left out.

    Examples
    --------
    >>> variogram([[0, 0], [1, 0], [2, 0]], [0, 2, 4], bins=[0, 1, 2]).semivariance.tolist()
    [2.0, 8.0]
    """
    space, sites = Space.read(coords, geographic)
    data, edges = as_vector(values, "values", len(sites)), _edges(bins, sites)
    table = _pair_sums(space, sites, data, edges, count_threads(n_jobs), azimuth, tolerance)
    pairs, distance, squares, _ = table.T
    return Variogram(
        distance / pairs, squares / pairs / 2, pairs.astype(np.int64), space.geographic, azimuth
    )


def correlogram(space: Space, sites: Reals, centred: Reals, edges: Reals) -> tuple[Reals, Reals]:
    """Each bin's mean distance and correlation. Unlike a variogram, it ignores local variance."""
    pairs, distance, squares, products = _pair_sums(
        space, sites, centred, edges, count_threads(None)
    ).T
    return distance / pairs, products / (squares / 2 + products).clip(1e-300)


def _pair_sums(
    space: Space,
    sites: Reals,
    data: Reals,
    edges: Reals,
    threads: int,
    azimuth: float | None = None,
    tolerance: float = 90,
) -> Reals:
    """The core's sums for each bin that holds a pair."""
    n = len(sites)
    exact = n * (n - 1) // 2 <= EXACT_PAIRS
    if not exact:
        shuffle = np.random.default_rng(0).permutation(n)
        sites, data = sites.take(shuffle, axis=0), data[shuffle]
    axes = _sector_axes(space, sites, azimuth)
    tangent = math.tan(math.radians(as_number(tolerance, "tolerance", 0, 90))) + 1e-12

    def sums(first: int, last: int, groups: int) -> Reals:
        return _core.variogram_sums(
            sites, data, edges[first : last + 2], groups, axes, tangent, threads
        )

    groups = np.ones(len(edges) - 1, int)
    if not exact:
        # Small groups tell how many pairs lie within each edge, whatever their direction.
        pilot, reach = n // 32, np.append(0, edges[1:])
        counts = _core.variogram_sums(sites, data, reach, pilot, axes[:0], 0, threads)[:, 0]
        load = (pilot * counts.cumsum() / PAIRS_PER_PASS).clip(1)
        groups = np.minimum(4 ** np.round(np.log(load) / np.log(4)).astype(int), pilot)
    passes = [(np.flatnonzero(groups == count), int(count)) for count in np.unique(groups)]
    table = np.vstack([sums(among[0], among[-1], count) for among, count in passes])
    filled: Reals = table[table[:, 0] > 0]
    return filled


def morans_i(
    coords: Table,
    values: Table,
    *,
    n_neighbors: int = 8,
    geographic: Geographic = "auto",
    n_jobs: int | None = None,
) -> MoransI:
    """Moran's I, with equal weights on each row's nearest other rows.

    Returns
    -------
    MoransI
        `statistic` is near 0 without spatial correlation. `p_value` is two-sided, from the normal
        approximation.

    Examples
    --------
    >>> round(morans_i(np.arange(100), np.arange(100), n_neighbors=2).statistic, 3)
    0.998
    """
    sites = Space.read(coords, geographic)[1]
    data = as_vector(values, "values", len(sites))
    if not np.ptp(data):
        raise ValueError("Moran's I has no meaning for values that are all equal.")
    return moran_at_sites(sites, [data], as_neighbor_count(n_neighbors), count_threads(n_jobs))[0]


def moran_at_sites(
    sites: Reals, columns: Sequence[Reals], n_neighbors: int, threads: int
) -> list[MoransI]:
    """Moran's I of each column on the same neighbours; 0 for a constant one."""
    n, k = len(sites), min(n_neighbors, len(sites) - 1)
    # Only the first copies of a site can be neighbours, and searching the rest would be quadratic.
    kept = np.flatnonzero(_core.find_copies(sites)[1] <= k).astype(np.int32)
    rows, neighbors = _core.Tree(sites.take(kept, axis=0), threads).link(
        sites, k + 1, NO_PLANES, threads
    )
    graph, results = (rows, neighbors if len(kept) == n else kept[neighbors]), []
    for column in columns:
        if not np.ptp(column):
            results.append(MoransI(0.0, 1.0))
            continue
        centred = (column - column.mean()) / np.ptp(column)
        products, mutual, degrees = _core.moran_sums(graph, centred, threads)
        statistic, expected = products / k / float(np.square(centred).sum()), -1 / (n - 1)
        s1, s2 = (n * k + mutual) / k**2, degrees / k**2
        variance = (n * s1 - s2 + 3 * n) / ((n * n - 1) * n) - expected**2
        score = (
            abs(statistic - expected) / math.sqrt(2 * variance) if k < n - 1 and variance > 0 else 0
        )
        results.append(MoransI(statistic, math.erfc(score)))
    return results


def _edges(bins: int | Sequence[float], sites: Reals) -> Reals:
    if np.ndim(bins) == 0:
        diagonal = math.hypot(*(np.ptp(column) for column in sites.T)) or 1
        return np.linspace(0, diagonal / 3, as_count(bins, "bins", limit=_limits.BINS) + 1)
    edges = as_reals(bins, "bins")
    ascending = edges.ndim == 1 and len(edges) > 1 and edges[0] >= 0 and (np.diff(edges) > 0).all()
    if not ascending or edges[-1] > 10 * _limits.MAGNITUDE:
        raise ValueError(f"The edges in bins must be finite and rise from 0 or more, not {bins}.")
    as_count(len(edges) - 1, "bins", limit=_limits.BINS)
    return edges


def _sector_axes(space: Space, sites: Reals, azimuth: float | None) -> Reals:
    """At each site, a unit vector along the azimuth and one across it."""
    n, d = sites.shape
    if azimuth is None:
        return np.empty((0, 2 * d))
    if d == 1:
        raise ValueError("An azimuth needs at least two coordinates.")
    angle = math.radians(as_number(azimuth, "azimuth"))
    east, north = local_axes(sites) if space.geographic else np.eye(2)[:, None]
    axes = np.zeros((n, 2, d))
    axes[:, 0, : east.shape[1]] = math.sin(angle) * east + math.cos(angle) * north
    axes[:, 1, : east.shape[1]] = math.cos(angle) * east - math.sin(angle) * north
    return axes.reshape(n, 2 * d)
