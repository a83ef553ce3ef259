"""What the user has said of a file. The command line's help imports this, so it stays light."""

from collections.abc import Sequence
from dataclasses import dataclass

BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Reading:
    """How a table is read."""

    decimal: str | None = None
    delimiter: str | None = None
    skip: int | None = None
    encoding: str = "utf-8"
    missing: Sequence[str] | None = None
    sheet: str | None = None
