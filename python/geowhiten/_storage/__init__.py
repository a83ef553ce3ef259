"""Saved models. docs/saved-models.md describes the format."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import __version__
from .._io.files import replacing
from . import learners
from .state import MODELS, Decoder, Encoder

FORMAT = 1


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a `Whitener`, or a fitted `Kriging` or `SpatialRegressor`, to one file.

    The file holds the training data, which prediction needs. It replaces an existing file only
    once it is complete. A `SpatialRegressor` needs the "save" extra.
    """
    if type(model).__name__ not in MODELS:
        raise TypeError(f"save takes a {', '.join(MODELS)}; not a {type(model).__name__}.")
    with replacing(path) as scratch:
        encoder = Encoder()
        header = {"format": FORMAT, "geowhiten": __version__, "model": encoder.encode(model)}
        header["libraries"] = learners.libraries(encoder.learners)
        with zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr("model.json", json.dumps(header, indent=1))
            if encoder.learners:
                archive.writestr("learners.skops", learners.dumps(encoder.learners))
            for number, array in enumerate(encoder.arrays):
                with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, trusted: Sequence[str | type] = ()) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : path
    trusted : list of str or type
        A learner from outside scikit-learn needs its types listed here. The error names them.

    Examples
    --------
    >>> import tempfile, geowhiten as gw
    >>> covariance = gw.Exponential(length_scale=2, variance=1, nugget=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gw.save(gw.Whitener([[0, 0], [1, 0]], covariance), f"{folder}/two.gw")
    ...     gw.load(f"{folder}/two.gw").covariance == covariance
    True
    """
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("model.json"))
            if header["format"] > FORMAT:
                raise learners.LoadError(
                    f"{path} has format {header['format']}, and this geowhiten reads up to "
                    f"{FORMAT}. Upgrade to geowhiten {header['geowhiten']} or later."
                )
            stored = []
            if header["libraries"]:
                stored = learners.loads(
                    archive.read("learners.skops"), header["libraries"], trusted
                )

            def read_array(number: int) -> Any:
                with archive.open(f"arrays/{number}.npy") as entry:
                    array = np.lib.format.read_array(entry, allow_pickle=False)
                    entry.read()  # reaching the end checks the checksum
                return array

            return Decoder(read_array, stored).decode(header["model"])
    except (learners.LoadError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a geowhiten model, or is truncated or damaged ({error})."
        ) from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
)
