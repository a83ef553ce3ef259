"""Layouts of sites that strain a search."""

import numpy as np


def make_sites(kind, n, dimensions=2, seed=0):
    rng = np.random.default_rng(seed)
    uniform = rng.random((n, dimensions))
    if kind == "uniform":
        return uniform
    if kind == "gridded":
        side = int(np.ceil(n ** (1 / dimensions)))
        cells = rng.permutation(n) if seed % 2 else np.arange(n)
        return np.column_stack([cells // side**axis % side for axis in range(dimensions)]) * 1.0
    if kind == "clustered":
        cluster = rng.integers(8, size=n)
        spread = 10.0 ** rng.uniform(-5, -1, size=(8, 1))
        return rng.random((8, dimensions))[cluster] + spread[cluster] * (uniform - 0.5)
    if kind == "repeated":
        return uniform[rng.integers(max(n // 15, 1), size=n) // rng.integers(1, 9, size=n)]
    assert kind == "collinear"
    return (
        uniform[:, :1] * rng.integers(3, size=dimensions) + np.eye(dimensions)[0] * uniform[:, :1]
    )


KINDS = ["uniform", "gridded", "clustered", "repeated", "collinear"]
