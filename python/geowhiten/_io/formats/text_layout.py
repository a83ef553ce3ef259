"""Where a text file's header is, and what separates its cells."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..header import NUMBER, header_rank, require_no_table_above
from ..reading import Reading
from .compression import inner_suffix

WHITESPACE = " "  # any run of spaces and tabs
_DELIMITERS = (",", ";", "\t", "|", WHITESPACE)  # the earlier wins a tie
_SPELLED = {"\\t": "\t", "tab": "\t", "space": WHITESPACE}


@dataclass(frozen=True)
class Layout:
    path: Path
    delimiter: str
    padded: bool  # whether spaces follow each delimiter
    names: list[str]
    lines: int  # above the first row

    def split(self, lines: Iterable[str]) -> Any:
        """A reader of the csv module."""
        if self.delimiter == WHITESPACE:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=True
        )


def find_layout(path: Path, top: list[str], reading: Reading, needed: Sequence[str]) -> Layout:
    """The header is the first of the `top` lines that holds the most of the needed names."""
    candidates = list(_candidates(path, top, reading))
    if not candidates:
        raise ValueError(f"{path} is empty.")
    best = max(candidates, key=lambda layout: header_rank(layout.names, needed))
    if any(header_rank(best.names, needed)):
        alike = [each for each in candidates if each.delimiter == best.delimiter]
        require_no_table_above(path, [each.names for each in alike[: alike.index(best)]], needed)
        return best
    first = [layout for layout in candidates if layout.lines == candidates[0].lines]
    for layout in first:
        numbers = len(layout.names) >= 3 and all(map(NUMBER.fullmatch, layout.names))
        if numbers and inner_suffix(path) == ".xyz":  # the format's name is its header
            more = [f"column{number}" for number in range(4, len(layout.names) + 1)]
            return replace(layout, names=["x", "y", "z", *more], lines=layout.lines - 1)
    return max(first, key=lambda layout: len(layout.names))  # for the error that lists them


def _candidates(path: Path, top: list[str], reading: Reading) -> Iterator[Layout]:
    given = reading.delimiter and _SPELLED.get(reading.delimiter, reading.delimiter)
    if given and (len(given) > 1 or not given.isascii()):
        raise ValueError(f"--delimiter must be one ASCII character, tab or space, not {given!r}.")
    for start in range(reading.skip or 0, len(top)):
        if not (line := top[start]).strip():
            continue
        for delimiter in given or _DELIMITERS:
            padded = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
            layout = Layout(path, delimiter, padded or delimiter == WHITESPACE, [], 0)
            # NumPy and gnuplot write the header as a comment.
            reader = layout.split([line.removeprefix("# "), *top[start + 1 :]])
            try:
                names = next(reader)
            except csv.Error:
                continue
            yield replace(layout, names=names, lines=start + reader.line_num)
