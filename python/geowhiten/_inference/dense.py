"""The exact likelihood, through LAPACK, for data small enough to hold their covariance matrix."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack

from .. import _core
from .._covariance.base import Kernel
from .._inputs.checks import Reals
from .._vecchia.operator import NotPositiveDefiniteError
from .survey import Derivative, Sample, Sums


def cholesky(sites: Reals, noise: Reals, kernel: Kernel, threads: int) -> Reals:
    """The lower factor of the rows' covariance matrix, in Fortran order."""
    matrix = _core.covariance_matrix(sites, sites, kernel, threads)
    matrix.flat[:: len(sites) + 1] = kernel.total + (noise if noise.size else 0)
    factor: Reals
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed or np.diag(factor).min() ** 2 <= 1e-14 * (kernel.total - kernel.nugget):
        raise NotPositiveDefiniteError.at(sites, noise, kernel.nugget)
    return factor


@dataclass(frozen=True)
class Dense:
    """Exact sums. Only the information, which merely steers, stays that of the conditionals."""

    sample: Sample

    def sums(self, kernel: Kernel, derivatives: Sequence[Derivative]) -> Sums:
        sample, n = self.sample, len(self.sample.sites)
        factor = cholesky(sample.sites, sample.noise, kernel, sample.threads)
        solved = cho_solve((factor, True), sample.columns, check_finite=False)
        logs, products = [2 * np.log(np.diag(factor)).sum()], [sample.columns.T @ solved]
        if not derivatives:
            return Sums(n, np.array(logs), np.array(products), np.empty((0, 0)))

        upper = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T  # of the inverse
        upper.flat[:: n + 1] /= 2
        for derivative in derivatives:
            trace, changed = 0.0, np.empty_like(solved)
            for start in range(0, n, 256):
                rows = slice(start, start + 256)
                change = self._change(rows, kernel, derivative)
                trace += 2 * np.einsum("ij,ij", upper[rows], change)
                changed[rows] = np.einsum("ij,kj->ik", change, solved.T.copy())
            logs.append(trace)
            products.append(-solved.T @ changed)
        information = sample.sums(kernel, derivatives).information
        return Sums(n, np.array(logs), np.array(products), information)

    def _change(self, rows: slice, kernel: Kernel, derivative: Derivative) -> Reals:
        """Some rows of the covariance matrix's derivative, by central differences."""
        kind, index, direction = derivative
        sites = self.sample.sites
        if kind == "nugget":
            return np.eye(len(sites[rows]), len(sites), rows.start)

        def moved(step: float) -> Reals:
            metric, components = kernel.metric, list(kernel.components)
            formula, variance, length, table = components[index]
            if kind == "metric":
                metric = metric + step / 2 * direction @ metric
            elif kind == "shape":
                # A closed form has no table to move, so the derivative's own table is evaluated.
                components = [("table", step * variance, length, direction)]
            else:
                variance *= math.exp(step * (kind == "variance"))
                length *= math.exp(step * (kind == "length"))
                components = [(formula, variance, length, table)]
            other = Kernel(metric, components, 0)
            return _core.covariance_matrix(sites[rows], sites, other, self.sample.threads)

        return (moved(1e-5) - moved(-1e-5)) / 2e-5
