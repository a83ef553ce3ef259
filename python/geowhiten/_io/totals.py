"""The row of totals that a spreadsheet has below its data, which must not pass for a site."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from .numbers import Numbers, is_text

_LAST_ROWS = 20  # exports end in a few rows of bare delimiters
_LABEL = re.compile(r"(?i)\W*(grand )?(totaa?l[es]?|sum(me|a)?|gesamt|mean|average)\W*")
_ROUNDING = 1e-3


def find_totals(table: Any, numbers: Numbers) -> int | None:
    """A row near the end that is labelled as a total or mean, and holds that of a column above."""
    start = max(len(table) - _LAST_ROWS, 2)
    labelled = {
        row
        for column in filter(is_text, table.columns)
        for row, cell in enumerate(column[start:].to_pylist(), start)
        if cell and _LABEL.fullmatch(cell)
    }
    for row in sorted(labelled):
        for column in table.columns:
            try:
                values = numbers.read(column[: row + 1], "")
            except ValueError:
                continue
            above = values[:-1][~np.isnan(values[:-1])]
            varies = len(above) > 1 and np.ptp(above) > 0
            if varies and np.isclose(values[-1], [above.sum(), above.mean()], _ROUNDING).any():
                return row
    return None
