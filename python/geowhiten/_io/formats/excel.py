"""A sheet of an Excel workbook. A formula gives the value that was saved with it."""

from __future__ import annotations

import datetime
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..._inputs.extras import needs
from ..header import SEARCHED_ROWS, header_rank, require_no_table_above
from ..reading import Reading


def read(path: Path, reading: Reading, needed: Sequence[str]) -> Iterator[Any]:
    sheets = _sheets(path, reading)
    ranks = {
        name: [header_rank(map(str, row), needed) for row in rows[:SEARCHED_ROWS]]
        for name, rows in sheets.items()
        if rows
    }
    if not ranks:
        raise ValueError(f"{path} is empty.")
    best = max(map(max, ranks.values()))
    chosen = [name for name in ranks if best in ranks[name]]
    if len(chosen) > 1:
        raise ValueError(f"{path} has the sheets {chosen}; name one with --sheet.")
    rows, header = sheets[chosen[0]], ranks[chosen[0]].index(best)
    above = [[str(cell) for cell in row if cell is not None] for row in rows[:header]]
    require_no_table_above(path, above, needed)
    rows = rows[header:]
    width = max(map(len, rows))
    columns = list(zip(*(row + (None,) * (width - len(row)) for row in rows), strict=True))
    names = ["" if column[0] is None else str(column[0]) for column in columns]
    yield pa.table([_typed(column[1:], reading.decimal) for column in columns], names)


def _sheets(path: Path, reading: Reading) -> dict[str, list[tuple[Any, ...]]]:
    """Their rows that are not blank."""
    with needs("cli"):
        import openpyxl

    sheets = {}
    with warnings.catch_warnings(action="ignore"):  # of styles and rules that it does not read
        try:
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError):
            raise ValueError(f"{path} is damaged, locked or no Excel workbook.") from None
        with closing(book):
            if reading.sheet not in (None, *book.sheetnames):
                raise ValueError(f"{path} has no sheet {reading.sheet!r}, but {book.sheetnames}.")
            for sheet in book.worksheets:
                if reading.sheet in (None, sheet.title):
                    sheet.reset_dimensions()  # some programs record too few rows
                    rows = sheet.iter_rows(min_row=(reading.skip or 0) + 1, values_only=True)
                    sheets[sheet.title] = [tuple(row) for row in rows if set(row) - {None, ""}]
    return sheets


def _typed(cells: Sequence[Any], decimal: str | None) -> Any:
    """Numbers, dates or truth values if all its cells are, and otherwise text."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if any(kinds <= alike for alike in ({int, float}, {datetime.datetime}, {bool})):
        return pa.array(cells)

    def text(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell)
        # A further zero keeps the number 1.316 from being taken for 1,316.
        digits = (
            repr(cell) + "0" if repr(cell)[-4:-3] == "." and "e" not in repr(cell) else repr(cell)
        )
        return digits.replace(".", decimal or ".")

    return pa.array([None if cell is None else text(cell) for cell in cells], pa.string())
