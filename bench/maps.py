"""A map of a million cells with a given covariance, beside boitata and krigekit.

The peers take 64 neighbours. Each is timed on a band of whole rows through the middle of the map,
in the map's order so that it can reuse its factors, and that time is scaled to the whole map. Our
time is that of the whole map, and includes the fit. The last column shows that all answer the same
question: it is the root mean square difference from our mean, as a share of our deviation.
"""

import argparse

import boitata
import krigekit
import numpy as np

import geowhiten as gw
from common import COVARIANCE, heading, rmse, row, timed

SIDE = 1_000
NEIGHBORS = 64
PRACTICAL_RANGE = 3 * COVARIANCE.length_scale  # how both peers state an exponential's length


def with_boitata(sites, y, cells, return_std):
    structure = boitata.Structure("exponential", COVARIANCE.variance, PRACTICAL_RANGE)
    variogram = boitata.Variogram([structure], nugget=COVARIANCE.nugget)
    search = boitata.Search(16 / len(sites) ** 0.5, max_samples=NEIGHBORS)  # holds 200 at a corner
    model = boitata.OrdinaryKriging(variogram, search).fit(sites, y)
    return model.predict(cells, return_variance=True)[0] if return_std else model.predict(cells)


def with_krigekit(sites, y, cells, return_std):
    """It has no way to leave out the variance."""
    variogram = {
        "vtype": "exp",
        "nugget": COVARIANCE.nugget,
        "sill": COVARIANCE.variance,
        "a_major": PRACTICAL_RANGE,
    }
    return krigekit.ordinary_kriging(sites, y, cells, variogram, nmax=NEIGHBORS)[0]


def time_peer(peer, sites, y, cells, return_std):
    """The seconds for the whole map, with the set-up counted once, and the mean at these cells."""
    set_up, _ = timed(lambda: peer(sites, y, cells[:1], return_std), 0.3)
    seconds, mean = timed(lambda: peer(sites, y, cells, return_std))
    return set_up + (seconds - set_up) * SIDE**2 / len(cells), mean


def compare(n, band, rng):
    sites = rng.random((n, 2))
    y = gw.simulate(sites, COVARIANCE, random_state=rng)
    centres = (np.arange(SIDE) + 0.5) / SIDE
    cells = np.column_stack([np.tile(centres, SIDE), np.repeat(centres[::-1], SIDE)])

    def fit():
        return gw.Kriging(covariance=COVARIANCE).fit(sites, y)

    fit().predict_grid(0.1)  # so that the map is not charged its imports
    both, grid = timed(lambda: fit().predict_grid(1 / SIDE, bounds=(0, 0, 1, 1)))
    alone, _ = timed(lambda: fit().predict(cells))
    mean, std = (grid[name].to_numpy().ravel()[band] for name in ("mean", "std"))
    for output, ours, return_std in ("mean and deviation", both, True), ("mean", alone, False):
        for name, peer in ("boitata", with_boitata), ("krigekit", with_krigekit):
            theirs, their_mean = time_peer(peer, sites, y, cells[band], return_std)
            difference = rmse(their_mean / std, mean / std)
            row(f"{n:,}", output, ours, name, theirs, f"{theirs / ours:.0f}x", f"{difference:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100, help="of the map's 1,000, for the peers")
    rows = parser.parse_args().rows
    first = (SIDE - rows) // 2
    print(f"Instruction set {gw._core.instruction_set}; the peers are scaled from {rows} rows.")
    heading("Sites", "Output", "Ours (s)", "Peer", "Theirs (s)", "Ratio", "Difference")
    for n in 5_000, 100_000:
        compare(n, slice(first * SIDE, (first + rows) * SIDE), np.random.default_rng())
