"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around imports: turns a missing package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which comes with the {extra!r} extra. "
            f'In a checkout of geowhiten, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
