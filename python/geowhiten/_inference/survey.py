"""The data of one fit, and the samples of its conditionals on which the likelihood is summed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from .. import _core
from .._covariance.base import Kernel
from .._geometry.space import Space, stretched
from .._inputs.checks import NOTHING, Reals
from .._vecchia.operator import Graph, NotPositiveDefiniteError, Ordering

Derivative: TypeAlias = "tuple[str, int, Reals]"  # a Parameter of cpp/vecchia/likelihood.hpp

PILOT = 5_000  # the conditionals on which starts are tried and models compared


class Sums(NamedTuple):
    """What cpp/vecchia/likelihood.hpp sums. Those of disjoint sets of rows add up."""

    rows: float
    log_variance: Reals  # (1 + k,)
    products: Reals  # (1 + k, p, p)
    information: Reals  # (k, k)


class Summable(Protocol):
    def sums(self, kernel: Kernel, derivatives: Sequence[Derivative]) -> Sums: ...


@dataclass(frozen=True)
class Sample:
    """Some conditionals, each weighted by how many it stands for."""

    sites: Reals
    columns: Reals  # the trend's design, then the response
    noise: Reals
    graph: Graph
    importance: Reals
    threads: int

    def sums(self, kernel: Kernel, derivatives: Sequence[Derivative]) -> Sums:
        data = self.sites, self.graph, self.noise, kernel, self.columns, self.importance
        logs, products, information, row = _core.likelihood_sums(*data, derivatives, self.threads)
        if row is not None:
            raise NotPositiveDefiniteError.at(self.sites, self.noise, kernel.nugget, row)
        rows = float(self.importance.sum()) or len(self.graph.rows)
        p = self.columns.shape[1]
        return Sums(rows, logs[0], products.reshape(-1, p, p), information)

    @property
    def weight(self) -> float:
        """How much more a difference in log-likelihood seems to be than these rows can prove."""
        return float(self.importance.max(initial=1))


class Scales(NamedTuple):
    """The data's own sizes, from which starts and bounds come."""

    closest: float
    spacing: float
    extent: float
    variance: float


class Survey:
    """Sites and columns, with an ordering that follows the metric as the fit learns it."""

    def __init__(
        self,
        space: Space,
        sites: Reals,
        columns: Reals,
        noise: Reals,
        n_neighbors: int,
        seed: int,
        threads: int,
        pilot: int,
        resolution: float,
        ordering: Ordering | None,
    ) -> None:
        self.space, self.sites, self.columns, self.noise = space, sites, columns, noise
        self.n_neighbors, self.seed, self.threads, self.pilot = n_neighbors, seed, threads, pilot
        self.variance = max(float(np.square(columns[:, -1]).mean()), resolution**2)
        self.flat = self.variance == resolution**2  # the trend leaves only rounding error
        self.extents = np.array([np.ptp(column) for column in sites.T])
        self._ordering: Ordering | None = None
        if ordering is not None:
            self._adopt(ordering)

    @property
    def ordering(self) -> Ordering:
        assert self._ordering is not None, "follow() comes first"
        return self._ordering

    def follow(self, metric: Reals) -> bool:
        """Order the sites in this metric, unless it is near the one in use. True if it was not."""
        if self._ordering is not None:
            plain = np.eye(len(metric))
            isotropic = (metric == plain).all()
            was_isotropic = (self._ordering.metric == plain).all()
            near = np.linalg.cond(metric @ np.linalg.inv(self._ordering.metric)) < 1.3
            if near and (was_isotropic or not isotropic):
                return False
        self._adopt(Ordering.find(self.sites, metric, self.n_neighbors, self.threads))
        return True

    def _adopt(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self._samples: dict[int, Sample] = {}
        self.scales = self._measure()

    def sample(self, size: int) -> Sample:
        """About `size` conditionals, with all of the earliest, which see the long lags."""
        n, graph, importance = len(self.sites), self.ordering.graph, NOTHING
        if size not in self._samples:
            if size < n:
                chance = np.minimum(0.75 * size / n + size / 16 / np.arange(1, n + 1), 1)
                ranks = np.flatnonzero(np.random.default_rng(self.seed).random(n) < chance)
                ranks = ranks[np.argsort(self.ordering.slots[ranks])]
                slots = self.ordering.slots[ranks]
                graph = Graph(graph.rows[slots], graph.neighbors[slots])
                importance = 1 / chance[ranks]
                importance *= n / importance.sum()
            data = self.sites, self.columns, self.noise
            self._samples[size] = Sample(*data, graph, importance, self.threads)
        return self._samples[size]

    def unlinked(self) -> Sample:
        """All rows, with no neighbours."""
        n = len(self.sites)
        graph = Graph(np.arange(n, dtype=np.int32), np.full((n, 1), -1, np.int32))
        return Sample(self.sites, self.columns, self.noise, graph, NOTHING, self.threads)

    def _measure(self) -> Scales:
        graph, slots, metric = self.ordering.graph, self.ordering.slots, self.ordering.metric
        # Each site's distance to the nearest earlier one, which falls along the order.
        ranks = np.unique(
            np.r_[np.geomspace(1, len(slots), 64), np.linspace(1, len(slots), 256)].astype(int)
        )
        slots = slots[ranks[:-1]]
        offsets = self.sites[graph.rows[slots]] - self.sites[graph.neighbors[slots, 0]]
        gaps = np.linalg.norm(stretched(offsets, metric, np.zeros(len(metric))), axis=1)
        gaps = gaps[gaps > 0] if gaps.any() else np.ones(1)
        closest, spacing = np.quantile(gaps, [0.02, 0.4])
        return Scales(float(closest), float(spacing), 2 * float(gaps[0]), self.variance)
