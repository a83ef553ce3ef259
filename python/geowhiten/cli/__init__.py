"""The command line. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import io
import signal
import sys

from .._inputs.extras import needs
from .console import warnings_once


def main() -> None:
    """Runs a command. Any failure is one line on standard error."""
    for name in ("SIGTERM", "SIGHUP"):
        # An exit unwinds, so no scratch file stays. Under nohup, SIGHUP stays ignored.
        if (stop := getattr(signal, name, None)) and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot show must not end a fit
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:] or ["--help"]))


def run(arguments: list[str]) -> int:
    try:
        with needs("cli"):
            from .commands import app
        with warnings_once():
            return int(app(arguments, prog_name="geowhiten", standalone_mode=False) or 0)
    except Exception as error:  # readers, learners and clusters each have errors of their own
        usage = getattr(error, "format_message", None)
        message = usage() if usage else str(error) or type(error).__name__
        print("Error:", *message.split(), file=sys.stderr)
        return 2 if usage else 1
