"""What a command says while it works. Results go to standard output, and the rest to error."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def say(message: str) -> None:
    print(message, file=sys.stderr)


def say_escaped(cells: int) -> None:
    if cells:
        say(
            f"{cells:,} text cell(s) that a spreadsheet would run as a formula now begin with an "
            "apostrophe; --verbatim leaves them as they are."
        )


def say_written(output: object, rows: int, empty: int) -> None:
    say(f"Wrote {rows:,} rows to {'standard output' if str(output) == '-' else output}")
    if empty:
        say(f"{empty:,} lack coordinates or another value that is needed, and are left empty.")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None, str], None]]:
    """A function (done, total, label) that moves a bar, which only a terminal shows."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        job = bar.add_task(label, total=None)
        yield lambda done, total, step: bar.update(
            job, completed=done, total=total, description=f"{label}: {step}"
        )


@contextmanager
def naming_file_rows(rows: Any) -> Iterator[None]:
    """The library counts from 0 among the rows that it was given, whose places are `rows`."""

    def renumber(match: re.Match[str]) -> str:
        return re.sub(r"\d+", lambda number: str(rows[int(number[0])] + 1), match[0])

    try:
        yield
    except ValueError as error:
        raise ValueError(re.sub(r"\b[Rr]ows? \d+( and \d+)?", renumber, str(error))) from error
