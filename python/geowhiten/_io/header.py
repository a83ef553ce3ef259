"""The names of columns, and the row that holds them."""

from __future__ import annotations

from collections.abc import Iterable

from .._geometry.space import USUAL
from .formulas import unescape_name

SEARCHED_ROWS = 200  # instruments write some dozens of lines above the header
_COORDINATES = {name for pair in USUAL for spellings in pair for name in spellings}


def plain_name(name: str) -> str:
    return unescape_name(name).strip()


def loose_name(name: str) -> str:
    """Without case and spaces."""
    return "".join(plain_name(name).casefold().split())


def header_rank(cells: Iterable[str], needed: Iterable[str]) -> tuple[int, int]:
    """How many of the needed names a row holds, and how many usual names of coordinates."""
    names = set(map(loose_name, cells))
    return len(names & set(map(loose_name, needed))), len(names & _COORDINATES)
