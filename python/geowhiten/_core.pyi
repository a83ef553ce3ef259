# The contracts are in the headers under cpp/. An empty `noise` or `importance` means none.
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._inputs.checks import Reals, Rows

_Graph: TypeAlias = tuple[Rows, Rows]  # each slot's row, and its neighbours
# The metric; (formula, variance, length, table) for each component; the nugget.
_Kernel: TypeAlias = tuple[Reals, Sequence[tuple[str, float, float, Reals]], float]

instruction_set: str

def instruction_sets() -> list[str]: ...
def thread_limit() -> int: ...

class Tree:
    def __init__(self, sites: Reals, threads: int, /) -> None: ...
    def link(self, targets: Reals, m: int, planes: Rows, threads: int, /) -> _Graph: ...
    def nearby_means(
        self, targets: Reals, values: Reals, counts: Rows, skip_own: bool, threads: int, /
    ) -> tuple[Reals, Reals]: ...

def order_and_link(
    sites: Reals, centre: Reals, m: int, threads: int, /
) -> tuple[Rows, Rows, Rows]: ...
def link_earlier(sites: Reals, wanted: Rows, m: int, threads: int, /) -> Rows: ...
def find_copies(sites: Reals, /) -> tuple[Rows, Rows]: ...
def tabulate(family: str, shape: float, /) -> Reals: ...
def covariance_matrix(a: Reals, b: Reals, kernel: _Kernel, threads: int, /) -> Reals: ...
def krige_surface(
    tree: Tree,
    noise: Reals,
    columns: Reals,
    kernel: _Kernel,
    size: int,
    globe: bool,
    targets: Reals,
    spread: bool,
    threads: int,
    /,
) -> tuple[Reals, Reals, bool]: ...
def conditionals(
    sources: Reals,
    targets: Reals | None,
    graph: _Graph,
    noise: Reals,
    kernel: _Kernel,
    threads: int,
    /,
) -> tuple[Reals, Reals, int | None]: ...
def likelihood_sums(
    sites: Reals,
    graph: _Graph,
    noise: Reals,
    kernel: _Kernel,
    columns: Reals,
    importance: Reals,
    parameters: Sequence[tuple[str, int, Reals]],
    threads: int,
    /,
) -> tuple[Reals, Reals, Reals, int | None]: ...
def whiten(
    graph: _Graph,
    weights: Reals,
    variance: Reals,
    values: Reals,
    sources: Reals,
    out: Reals,
    threads: int,
    /,
) -> bool: ...
def recorrelate(
    graph: _Graph,
    weights: Reals,
    variance: Reals,
    values: Reals,
    sources: Reals,
    out: Reals,
    threads: int,
    /,
) -> bool: ...
def recorrelate_in_order(
    graph: _Graph, weights: Reals, variance: Reals, order: Rows, values: Reals, /
) -> tuple[Reals, bool]: ...
def recorrelate_nearby(
    graph: _Graph, weights: Reals, variance: Reals, values: Reals, threads: int, /
) -> tuple[Reals, bool]: ...
def variogram_sums(
    sites: Reals,
    values: Reals,
    edges: Reals,
    groups: int,
    axes: Reals,
    tangent: float,
    threads: int,
    /,
) -> Reals: ...
def moran_sums(graph: _Graph, values: Reals, threads: int, /) -> tuple[float, float, float]: ...

class Forest:
    def __init__(
        self,
        baseline: Reals,
        categorical: NDArray[np.bool_],
        roots: Rows,
        outputs: Rows,
        features: Rows,
        left: Rows,
        right: Rows,
        thresholds: Reals,
        missing_left: NDArray[np.bool_],
        level_counts: Rows,
        levels: Rows,
        leaf_values: Reals,
        /,
    ) -> None: ...
    def predict(self, table: Reals, threads: int, /) -> Reals: ...
