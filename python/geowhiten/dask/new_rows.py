"""New rows against a tiled training table, each with its true nearest distinct sites."""

from __future__ import annotations

import numpy as np

from .._covariance.base import Kernel
from .._inputs.checks import NOTHING, Reals
from .._inputs.threads import count_threads
from .._vecchia.sources import Sources
from .cluster import Task, persist, shared, task
from .partitions import Block, join
from .tiling import Tiling, exchange


def transform_tiles(
    training: list[Task],
    new: list[Task],
    tiling: Tiling,
    kernel: Kernel,
    n_neighbors: int,
    method: str,
    columns: list[int],
) -> list[Task]:
    """The Operator's `method` on each new block's values, given those `columns` of training."""
    settings, cuts = (shared(kernel), n_neighbors), shared(tiling)
    pairs = list(zip(training, new, strict=True))
    questions = persist(
        [task(_ask, *pair, tile, cuts, *settings) for tile, pair in enumerate(pairs)]
    )
    replies = exchange(questions, training, _answer, *settings)
    # Submitted here, because Dask releases the questions when this function lets go of them.
    return persist(
        [
            task(_apply, *pair, halo, method, columns, *settings)
            for pair, halo in zip(pairs, replies, strict=True)
        ]
    )


def _ask(
    own: Block, new: Block, tile: int, tiling: Tiling, kernel: Kernel, n_neighbors: int
) -> dict[int, Reals]:
    sources = Sources(own.sites, NOTHING, kernel)
    rows, neighbors = sources.link(new.sites, n_neighbors, count_threads(None))
    points = tiling.points(new.sites[rows])
    radii = np.linalg.norm(points - tiling.points(sources.sites[neighbors[:, -1]]), axis=1)
    radii += np.inf if neighbors.shape[1] < n_neighbors else 0
    return {
        other: new.sites[rows[near]] for other, near in tiling.reach(tile, points, radii).items()
    }


def _answer(own: Block, asked: list[Reals], kernel: Kernel, n_neighbors: int) -> list[Block]:
    sources, replies = Sources(own.sites, NOTHING, kernel), []
    for targets in asked:
        needed = np.zeros(len(sources.sites), bool)
        needed[sources.link(targets, n_neighbors, count_threads(None)).neighbors] = True
        rows = needed if sources.site_of_row is None else needed[sources.site_of_row]
        replies.append(own.take(np.flatnonzero(rows)))
    return replies


def _apply(
    own: Block,
    new: Block,
    halo: list[Block],
    method: str,
    columns: list[int],
    kernel: Kernel,
    n_neighbors: int,
) -> Block:
    near, threads = join([own, *halo]), count_threads(None)
    near = near.take(np.argsort(near.ids, kind="stable"))  # so that ties fall as on one machine
    sources = Sources(near.sites, NOTHING, kernel)
    apply = getattr(sources.condition(new.sites, n_neighbors, threads), method)
    values = apply(new.values, sources.pool(near.values.take(columns, axis=1)), threads)
    return Block(new.ids, new.sites[:, :0], values)
