"""What a command says while it works. Results go to standard output, and the rest to error."""

from __future__ import annotations

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

_NUMBER = r"\d+(?:,\d{3})*"
_ROW_NUMBERS = re.compile(rf"\b[Rr]ows? {_NUMBER}(?:(?:,| and|, and) {_NUMBER}(?! more| other))*")
_file_rows: ContextVar[Any] = ContextVar("file_rows", default=None)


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


def renumbered(text: str, rows: Any) -> str:
    """The library counts from 0 among the rows that it was given, whose places are `rows`."""

    def in_file(number: re.Match[str]) -> str:
        row = int(number[0].replace(",", ""))
        return str(rows[row] + 1) if row < len(rows) else number[0]

    return _ROW_NUMBERS.sub(lambda phrase: re.sub(_NUMBER, in_file, phrase[0]), text)


@contextmanager
def naming_file_rows(rows: Any) -> Iterator[None]:
    """Errors and warnings within are about these rows of the file."""
    token = _file_rows.set(rows)
    try:
        yield
    except ValueError as error:
        raise ValueError(renumbered(str(error), rows)) from error
    finally:
        _file_rows.reset(token)


class FileWarning(UserWarning):
    """A warning in the file's row numbers, with the first and last row of its batch, if any."""

    def __init__(self, text: str, span: tuple[int, int] | None = None) -> None:
        super().__init__(text)
        self.span = span

    @classmethod
    def of(cls, message: Warning | str) -> FileWarning:
        if isinstance(message, cls):
            return message
        if (rows := _file_rows.get()) is None or not len(rows):
            return cls(str(message))
        return cls(renumbered(str(message), rows), (rows[0] + 1, rows[-1] + 1))


class _Listeners:
    """Gives each thread its own warnings. Python has one handler, which they must share."""

    def __init__(self) -> None:
        self.lock, self.handler = threading.Lock(), ExitStack()
        self.heard: dict[int, list[FileWarning]] = {}

    @contextmanager
    def listen(self) -> Iterator[list[FileWarning]]:
        thread = threading.get_ident()
        with self.lock:
            if not self.heard:
                self._install()
            outer = self.heard.pop(thread, None)
            heard = self.heard[thread] = []
        try:
            yield heard
        finally:
            with self.lock:
                del self.heard[thread]
                if outer is not None:
                    self.heard[thread] = outer
                if not self.heard:
                    self.handler.close()

    def _install(self) -> None:
        self.handler.enter_context(warnings.catch_warnings())
        # By default Python hides a repeat, which here tells that a further batch is affected.
        warnings.filterwarnings("always", category=UserWarning, append=True)
        usual = warnings.showwarning

        def keep(message: Warning | str, *more: Any, **options: Any) -> None:
            if (heard := self.heard.get(threading.get_ident())) is None:
                usual(message, *more, **options)
            else:
                heard.append(FileWarning.of(message))

        warnings.showwarning = keep


_listeners = _Listeners()


def with_warnings(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[FileWarning]]:
    """The result and the warnings of a call, so that a worker can send both."""
    with _listeners.listen() as heard:
        return function(*arguments), heard


@contextmanager
def warnings_once() -> Iterator[None]:
    """Prints each warning at the end. Those that differ in their numbers alone are one."""
    with _listeners.listen() as heard:
        try:
            yield
        finally:
            alike: dict[str, list[tuple[str, Any]]] = {}
            for each in heard:
                # Names stay whole, since 'band1' and 'band2' are two columns.
                wording = re.sub(r"('[^']*')|\d|\band\b|s\b|\W", r"\1", str(each))
                alike.setdefault(wording, []).append((str(each), each.span))
            for (text, span), *later in alike.values():
                if span and later and later[-1][1] not in (None, span):
                    text = (
                        f"Among rows {span[0]:,} to {span[1]:,}: {text} "
                        f"There are more such rows up to row {later[-1][1][1]:,}."
                    )
                say(f"Warning: {text}")
