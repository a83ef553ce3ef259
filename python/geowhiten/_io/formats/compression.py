"""Compressed text files."""

from pathlib import Path

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def codec(path: Path) -> str | None:
    return _CODECS.get(path.suffix.lower())


def inner_suffix(path: Path) -> str:
    """That of the content: ".csv" for both a.csv and A.CSV.GZ."""
    return (path.with_suffix("") if codec(path) else path).suffix.lower()
