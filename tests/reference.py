"""Slow, dense twins of the fast routines. They share no code with the package."""

import numpy as np
from scipy import special, stats

EARTH_RADIUS = 6371.0088


def squared_distances(a, b):
    return sum((a[:, None, axis] - b[None, :, axis]) ** 2 for axis in range(a.shape[1]))


def maxmin_order(coords):
    centre = np.array([[column.mean() for column in coords.T]])
    order = [int(squared_distances(coords, centre).argmin())]
    gaps = np.full(len(coords), np.inf)
    for _ in range(len(coords) - 1):
        gaps = np.minimum(gaps, squared_distances(coords, coords[order[-1:]])[:, 0])
        gaps[order[-1]] = -1
        order.append(int(gaps.argmax()))
    return np.array(order)


def nearest(coords, candidates, point, count):
    candidates = np.sort(candidates)
    distances = squared_distances(coords[candidates], point[None])[:, 0]
    found = candidates[np.argsort(distances, kind="stable")[:count]]
    return np.pad(found, (0, count - len(found)), constant_values=-1)


def earlier_neighbors(coords, order, count):
    neighbors = np.empty((len(coords), count), int)
    for rank, row in enumerate(order):
        neighbors[row] = nearest(coords, order[:rank], coords[row], count)
    return neighbors


def to_sphere(degrees):
    longitude, latitude = np.radians(np.asarray(degrees, float)[:, :2].T)
    across = np.cos(latitude)
    unit = [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    return EARTH_RADIUS * np.column_stack(unit)


def correlation(family, r):
    """At distances r in length scales."""
    name = type(family).__name__
    if name == "Matern":
        nu = family.smoothness
        x = np.sqrt(2 * nu) * np.maximum(r, 1e-20)
        log_bessel = np.log(special.kve(nu, x)) - x
        value = np.exp((1 - nu) * np.log(2) - special.gammaln(nu) + nu * np.log(x) + log_bessel)
        return np.where(r == 0, 1, value)
    if name == "PoweredExponential":
        return np.exp(-(r**family.power))
    if name == "Spherical":
        return np.where(r < 1, 1 - 1.5 * r + 0.5 * r**3, 0)
    return {"Exponential": np.exp(-r), "Gaussian": np.exp(-(r**2) / 2)}[name]


def cross_covariance(a, b, covariance):
    total = 0
    for part in covariance.parts:
        offsets = (np.asarray(a, float)[:, None] - np.asarray(b, float)[None]) / part.length_scale
        if isinstance(covariance.anisotropy, tuple):
            azimuth, ratio = np.radians(covariance.anisotropy[0]), covariance.anisotropy[1]
            east, north = offsets[..., 0].copy(), offsets[..., 1].copy()
            offsets[..., 0] = east * np.sin(azimuth) + north * np.cos(azimuth)
            offsets[..., 1] = (north * np.sin(azimuth) - east * np.cos(azimuth)) / ratio
        total = total + part.variance * correlation(part, np.linalg.norm(offsets, axis=-1))
    return total


def covariance_matrix(coords, covariance, noise=0):
    errors = np.zeros(len(coords)) + covariance.nugget + noise
    return cross_covariance(coords, coords, covariance) + np.diag(errors)


def log_likelihood(coords, residuals, covariance, noise=0):
    return stats.multivariate_normal(cov=covariance_matrix(coords, covariance, noise)).logpdf(
        residuals
    )


def generalized_least_squares(matrix, design, y):
    """The coefficients and their covariance."""
    solved = np.linalg.solve(matrix, design)
    spread = np.linalg.inv(design.T @ solved)
    return spread @ solved.T @ y, spread


def profile_log_likelihood(coords, y, design, covariance, noise=0, reml=False):
    matrix = covariance_matrix(coords, covariance, noise)
    coef, spread = generalized_least_squares(matrix, design, y)
    value = log_likelihood(coords, y - design @ coef, covariance, noise)
    if reml:
        value += np.linalg.slogdet(2 * np.pi * spread @ design.T @ design)[1] / 2
    return value


def krige(coords, y, targets, covariance, design=None, target_design=None, noise=0):
    """Universal kriging by Lagrange multipliers: the mean and covariance of new observations."""
    if design is None:
        design, target_design = np.ones((len(y), 1)), np.ones((len(targets), 1))
    matrix = covariance_matrix(coords, covariance, noise)
    system = np.block([[matrix, design], [design.T, np.zeros((design.shape[1],) * 2)]])
    right = np.vstack([cross_covariance(coords, targets, covariance), target_design.T])
    solution = np.linalg.solve(system, right)
    return solution[: len(y)].T @ y, covariance_matrix(targets, covariance) - right.T @ solution
