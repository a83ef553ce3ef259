"""geowhiten.dask on a local cluster of two worker processes with 2 GB each."""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import psutil
from scipy.spatial import KDTree

import geowhiten as gw
from common import COVARIANCE, heading, make_sites, row

SETTINGS = {"coords": ["x", "y"], "columns": ["z"], "covariance": COVARIANCE}
rng = np.random.default_rng()


def agreement(kind, n=1_000_000):
    coords = make_sites(kind, n, rng)[0]
    table = pd.DataFrame(
        {"x": coords[:, 0], "y": coords[:, 1], "z": gw.simulate(coords, COVARIANCE)}
    )
    with tempfile.TemporaryDirectory() as folder:
        for number in range(8):
            table[number * n // 8 : (number + 1) * n // 8].to_parquet(
                Path(folder, f"{number}.parquet")
            )
        whitener = gw.dask.Whitener(dd.read_parquet(folder), **SETTINGS, tile_rows=30_000)
        gap = whitener.log_likelihood("z") - gw.Whitener(coords, COVARIANCE).log_likelihood(table.z)
        white = whitener.whiten().compute().z.to_numpy()
    tiles, pairs = whitener._tiling.tile_of(coords), KDTree(coords).query(coords, 5)[1][:, 1:]
    across, products = tiles[pairs] != tiles[:, None], white[pairs] * white[:, None] / white.var()
    row(
        kind,
        f"{gap / n:.1e}",
        across.sum(),
        f"{products[across].mean():.3f}",
        f"{products[~across].mean():.3f}",
    )


def cpu_seconds():
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in [me, *me.children(recursive=True)])


def cost(where, millions, job):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in"), Path(folder, "out")
        source.mkdir()
        for number in range(2 * millions):
            pd.DataFrame(rng.random((500_000, 3)), columns=["x", "y", "z"]).to_parquet(
                source / f"{number}.parquet"
            )
        start, used = time.perf_counter(), cpu_seconds()
        job(source, output)
        row(where, f"{millions} million", time.perf_counter() - start, cpu_seconds() - used)
        assert len(pd.read_parquet(output, columns=["z"])) == millions * 1_000_000


def on_one_machine(source, output):
    table = pd.read_parquet(source)
    table.assign(z=gw.Whitener(table[["x", "y"]], COVARIANCE).whiten(table.z)).to_parquet(output)


def on_the_cluster(source, output):
    gw.dask.whiten(dd.read_parquet(source), **SETTINGS).to_parquet(output)


if __name__ == "__main__":
    with distributed.Client(
        n_workers=2, threads_per_worker=1, memory_limit="2GB", dashboard_address=None
    ) as client:
        workers = set(client.scheduler_info()["workers"])
        heading(
            "Sites",
            "Log-likelihood gap a site",
            "Near pairs across borders",
            "Their correlation",
            "That of other near pairs",
        )
        agreement("uniform")
        agreement("clustered")
        heading("Where", "Rows", "Seconds", "CPU seconds")
        cost("One machine", 5, on_one_machine)
        cost("Cluster", 5, on_the_cluster)
        cost("Cluster", 20, on_the_cluster)
        assert workers == set(client.scheduler_info()["workers"]), "a worker ran out of memory"
