"""Where a command's rows are worked on. The two engines have the same methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from .._io.destination import Destination
from .local import Local

if TYPE_CHECKING:
    from .cluster import Cluster

Engine: TypeAlias = "Local | Cluster"


def choose_engine(scheduler: str | None, output: Destination) -> Engine:
    if scheduler is None:
        return Local()
    from .cluster import Cluster

    return Cluster(scheduler, output)
