"""Numbers from columns of any type. Text that could mean two numbers is an error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.checks import Reals
from .options import Reading

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "--", ".", "?")
_NUMBER = r"^[+-]?(\d+{0}?\d*|{0}\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({1}\d{{3}})+({0}\d*)?$"
_LOOKS_NUMERIC = (
    r"^[<>~(+\-\x{2212}$€£' ]*[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?[%$€£)\- ]*$"
)


def is_text(column: Any) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _holds_numbers(kind: Any) -> bool:
    tests = "integer", "floating", "decimal", "boolean", "null"
    return any(getattr(pa.types, f"is_{name}")(kind) for name in tests)


# Arrow's own conversions import pandas, which takes a third of a second.


def _to_numpy(column: Any) -> Reals:
    if column.null_count or not len(column):
        return np.asarray(column)
    return np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks])


def to_arrow(values: Reals) -> Any:
    """With null for NaN."""
    buffers = np.packbits(~np.isnan(values), bitorder="little"), np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.float64(), len(values), list(map(pa.py_buffer, buffers)))


def _matches(text: Any, pattern: str, decimal: str = ".") -> Any:
    marks = ("[.]", "[,' \\x{a0}\\x{202f}]") if decimal == "." else (",", "[.' \\x{a0}\\x{202f}]")
    return pc.match_substring_regex(text, pattern.format(*marks))


@dataclass(frozen=True)
class Numbers:
    decimal: str
    grouped: bool  # whether the user settled the marks, so that thousands may be grouped
    missing: list[str]

    @classmethod
    def of(cls, head: Any, reading: Reading) -> Numbers:
        """Without --decimal, the mark is the one that most of the first rows leave no doubt of."""
        votes = {".": 0, ",": 0}
        for column in filter(is_text, head.columns):
            text = pc.utf8_trim_whitespace(column.cast(pa.string()))
            for mark, other in (".,", ",."):
                marked = pc.and_(_matches(text, _NUMBER, mark), pc.match_substring(text, mark))
                votes[mark] += (
                    pc.sum(pc.and_not(marked, _matches(text, _GROUPED, other))).as_py() or 0
                )
        decimal = reading.decimal or ("," if votes[","] > votes["."] else ".")
        return cls(
            decimal, bool(reading.decimal), [mark.strip().lower() for mark in reading.missing or ()]
        )

    def is_numeric(self, column: Any) -> bool:
        """Whether most of it looks like numbers, so that the rest must be an error."""
        if not is_text(column):
            return _holds_numbers(column.type) and column.null_count < len(column)
        present = self.present(column).drop_null()[:10_000]
        return (
            len(present) > 0
            and pc.mean(pc.match_substring_regex(present, _LOOKS_NUMERIC)).as_py() >= 0.5
        )

    def read(self, column: Any, name: str, first_row: int = 0) -> Reals:
        """With NaN for what is missing. `first_row` counts the rows above this column's."""
        if is_text(column):
            column = self._parse(self.present(column), name, first_row)
        elif not _holds_numbers(column.type):
            raise ValueError(f"Column {name!r} holds {column.type}, but numbers are needed.")
        values = _to_numpy(column.cast(pa.float64(), safe=False))
        if marks := [
            float(mark) for mark in self.missing if mark.lstrip("-").replace(".", "", 1).isdigit()
        ]:
            values = np.where(np.isin(values, marks), np.nan, values)
        if (infinite := np.isinf(values)).any():
            raise ValueError(
                f"Column {name!r} is infinite in row {first_row + infinite.argmax() + 1}."
            )
        return values

    def present(self, column: Any) -> Any:
        """As trimmed text, with null for each mark of a missing value."""
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        absent = pc.is_in(pc.utf8_lower(text), pa.array([*MISSING, *self.missing]))
        return pc.if_else(absent, None, text)

    def _parse(self, text: Any, name: str, first_row: int) -> Any:
        plain = text
        if self.grouped:
            bare = pc.replace_substring_regex(text, f"[^-+0-9{self.decimal}]", "")
            plain = pc.if_else(_matches(text, _GROUPED, self.decimal), bare, text)
        if (row := pc.index(_matches(plain, _NUMBER, self.decimal), False).as_py()) < 0:
            return pc.replace_substring(plain, ",", ".") if self.decimal == "," else plain
        marks = (
            _matches(text[row : row + 1], pattern, mark)[0].as_py()
            for pattern in (_NUMBER, _GROUPED)
            for mark in ".,"
        )
        advice = (
            f"but the decimal mark is taken to be {self.decimal!r}; settle it with --decimal"
            if any(marks)
            else "which is no number; correct it, name it with --missing, or --exclude the column"
        )
        raise ValueError(
            f"Column {name!r} holds {text[row].as_py()!r} in row {first_row + row + 1}, {advice}."
        )
