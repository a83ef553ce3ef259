"""Living inside other people's programs: threads, forks, imports, processors and memory."""

import copy
import io
import os
import pickle
import platform
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info, threadpool_limits

import geowhiten as gw
from geowhiten import _core
from geowhiten._inputs.threads import count_threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
plain_build = pytest.mark.skipif(
    "asan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer maps terabytes"
)

PRELUDE = """
import sys, numpy as np, geowhiten as gw
rng = np.random.default_rng(0)
coords, y = rng.random((3000, 2)), rng.random(3000)
covariance = gw.Exponential(length_scale=0.1, variance=1, nugget=0.1)
"""
CORE_RESULTS = """
grid = np.column_stack(np.divmod(np.arange(3000), 50)) / 7
matern = gw.Matern(smoothness=0.8, anisotropy=(30, 0.5), **covariance.values())
for sites in coords, grid:
    for family in covariance, matern:
        whitener = gw.Whitener(sites, family)
        new = whitener.at(coords + 0.01)
        indices = whitener.order, whitener.neighbors, new.neighbors
        for result in *indices, whitener.whiten(coords), new.weights:
            sys.stdout.buffer.write(result.astype(float).tobytes())
"""


def python(code, *, under=(), prelude=PRELUDE, **variables):
    command = [*under, sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, env=os.environ | variables, timeout=200)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def core_results(n_jobs):
    rng = np.random.default_rng(0)
    coords = rng.random((25_000, 2))
    covariance = gw.Exponential(length_scale=0.1, variance=1, nugget=0.1)
    y = gw.simulate(coords, covariance, random_state=0, n_jobs=n_jobs)
    whitener = gw.Whitener(coords, covariance, n_jobs=n_jobs)
    model = gw.Kriging(covariance=gw.Matern(), n_jobs=n_jobs).fit(coords, y)
    pairs = gw.variogram(coords[:3_000], y[:3_000], n_jobs=n_jobs).semivariance
    return np.hstack(
        [
            whitener.whiten(y),
            *model.predict(coords[:3_000] + 0.01, return_std=True),
            model.log_likelihood(),
            pairs,
            gw.morans_i(coords, y, n_jobs=n_jobs),
        ]
    )


def test_any_threads_give_the_same_bits_and_change_no_setting():
    expected, pools = core_results(1), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for found in [core_results(2), core_results(7), *pool.map(core_results, [None] * 4)]:
            assert_array_equal(found, expected)
    assert threadpool_info() == pools


def test_thread_limits_are_respected():
    with threadpool_limits(1):
        assert count_threads(None) == 1
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        jobs = [joblib.delayed(count_threads)(None), joblib.delayed(core_results)(None)]
        threads, found = joblib.Parallel(2)(jobs)
    assert threads == 1
    assert_array_equal(found, core_results(2))


def test_one_whitener_is_shared_between_threads(rng, covariance):
    coords = rng.random((30_000, 2))
    whitener = gw.Whitener(coords, covariance)
    expected = gw.Whitener(coords, covariance).at(coords + 0.1).weights
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: whitener.at(coords + 0.1).weights, range(4)):
            assert_array_equal(found, expected)
    assert_array_equal(pickle.loads(pickle.dumps(whitener)).at(coords + 0.1).weights, expected)


@pytest.mark.parametrize("name", _core.instruction_sets()[1:])
def test_each_instruction_set_agrees_with_the_baseline(name):
    code = (
        CORE_RESULTS
        + """
y = gw.simulate(coords, covariance, random_state=0)
fit = gw.fit_covariance(coords, y, coords, covariance=gw.Matern(length_scale=0.1, anisotropy=True))
sys.stdout.buffer.write(np.log(np.abs([fit.log_likelihood, *fit.coef])).round(4).tobytes())
"""
    )
    found, expected = (
        np.frombuffer(python(code, GEOWHITEN_INSTRUCTION_SET=each)) for each in (name, "baseline")
    )
    assert_allclose(found, expected, rtol=0, atol=1e-10)


@plain_build
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
@pytest.mark.parametrize(("cpu", "name"), [("Nehalem", "baseline"), ("Haswell", "avx2")])
def test_older_processors_agree(cpu, name):
    code = f"{CORE_RESULTS}\nassert gw._core.instruction_set == {name!r}"
    found = python(code, under=["qemu-x86_64", "-cpu", cpu], OPENBLAS_CORETYPE=cpu)
    assert_allclose(np.frombuffer(found), np.frombuffer(python(CORE_RESULTS)), rtol=0, atol=1e-10)


@pytest.mark.parametrize("n", [12, 12_000])
@pytest.mark.parametrize("kind", ["kriging", "regressor"])
def test_searches_and_copies_work(rng, covariance, kind, n):
    X = rng.random((n, 3))
    y = gw.simulate(X[:, :2], covariance, random_state=0)
    grid = {"covariance__length_scale": [1e-4, 0.25]}
    model = gw.Kriging(coords=[0, 1], covariance=covariance)
    if kind == "regressor":
        model = gw.SpatialRegressor(Ridge(), covariance=covariance)
        grid = grid | {"estimator__alpha": [0.1, 1]}
    search = GridSearchCV(model, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert n == 12 or search.best_params_["covariance__length_scale"] == 0.25
    best, stream = search.best_estimator_, io.BytesIO()
    expected = best.predict(X[:99], return_std=True)
    joblib.dump(best, stream)
    stream.seek(0)
    for twin in (
        pickle.loads(pickle.dumps(best)),
        joblib.load(stream),
        copy.deepcopy(best),
        clone(best).fit(X, y),
    ):
        assert_array_equal(twin.predict(X[:99], return_std=True), expected)
    assert covariance.length_scale == 0.25


@on_linux
@pytest.mark.parametrize("order", ["lightgbm, xgboost", "os"])
def test_a_forked_child_can_fit(order):
    assert python(f"""
        import {order}
        def fit():
            return gw.fit_covariance(coords, y + coords[:, 0], n_jobs=2).log_likelihood
        before = fit()
        import lightgbm, xgboost, os
        lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(coords, y)
        xgboost.XGBRegressor(n_estimators=2).fit(coords, y)
        if not os.fork():
            os._exit(fit() != before)
        print(os.wait()[1], fit() == before)
        """).split() == [b"0", b"True"]


@on_linux
@pytest.mark.parametrize("imported_first", ["geowhiten._core", "os"])
def test_the_first_whitener_works_in_a_child_forked_after_lightgbm(imported_first):
    code = f"""
        import {imported_first}, lightgbm, numpy as np, os, signal
        coords = np.random.default_rng(0).random((3000, 2))
        lightgbm.LGBMRegressor(n_estimators=2, n_jobs=2, verbose=-1).fit(coords, coords[:, 0])
        if not os.fork():
            signal.alarm(60)
            import geowhiten as gw
            covariance = gw.Exponential(length_scale=0.1, variance=1, nugget=0.1)
            two, one = (gw.Whitener(coords, covariance, n_jobs=n).whiten(coords) for n in (2, 1))
            os._exit(int((two != one).any()))
        print(os.wait()[1])
        """
    assert python(code, prelude="").split() == [b"0"]


@on_linux
@pytest.mark.parametrize(
    "call",
    [
        "gw.fit_covariance(big, big[:, 0], n_neighbors=300)",
        "gw.Whitener(big, covariance, n_neighbors=300)",
    ],
)
def test_ctrl_c_stops_a_long_call(call):
    code = f"""
big = rng.random((200_000, 2))
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    print(gw.Whitener(coords, covariance).whiten(y).shape)
"""
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[0].strip() == b"(3000,)"


def test_the_whitener_loads_little_says_nothing_and_changes_nothing():
    assert not python("""
        import os, warnings
        state = lambda: (dict(os.environ), np.geterr(), list(warnings.filters), 1e-320 * 2)
        before = state()
        gw.Whitener(coords, covariance).at(coords).whiten(y, y)
        assert state() == before
        assert not {"scipy", "sklearn", "pandas"} & set(sys.modules)
        """)


@pytest.mark.parametrize(
    ("package", "call", "extra"),
    [
        ("matplotlib", "gw.plot", "plot"),
        ("dask", "gw.dask", "dask"),
        ("xarray", "gw.Kriging().fit(coords, y).predict_grid(0.5)", "grid"),
        (
            "skops",
            "from sklearn.linear_model import Ridge;"
            "gw.save(gw.SpatialRegressor(Ridge()).fit(coords[:50], y[:50]), 'never.gw')",
            "save",
        ),
    ],
)
def test_a_missing_extra_gives_the_install_command(package, call, extra):
    said = python(f"""
        sys.modules[{package!r}] = None
        try:
            {call}
        except ImportError as error:
            print(error)
        """)
    assert f'pip install ".[{extra}]"' in said.decode()


CAPPED = """
import resource, xarray
small = gw.Kriging(covariance=covariance).fit(coords[:100], y[:100])
small.predict(coords, return_std=True)
million = rng.random((1_000_000, 2))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000,) * 2)
"""


@on_linux
@plain_build
def test_large_maps_and_variograms_fit_under_a_memory_cap():
    code = """
print(small.predict_grid(1 / 2000, bounds=(0, 0, 1, 1))["std"].count().item())
print(len(gw.variogram(million, million[:, 0]).pairs))
"""
    assert python(CAPPED + code, MALLOC_ARENA_MAX="2", OMP_NUM_THREADS="2").split() == [
        b"4000000",
        b"15",
    ]


@on_linux
@plain_build
def test_past_a_limit_comes_a_refusal_under_a_memory_cap():
    code = """
for call in (
    lambda: gw.Whitener(million, covariance, n_neighbors=10**6),
    lambda: gw.fit_covariance(million, million[:, 0], n_neighbors=10**6),
    lambda: gw.SpatialRegressor(n_neighbors=10**6).fit(million, million[:, 0]),
    lambda: gw.Kriging(n_neighbors=None).fit(million, million[:, 0]),
    lambda: gw.Whitener(np.broadcast_to(0.0, (10**9, 2)), covariance),
    lambda: gw.Kriging().fit(np.broadcast_to(0.0, (10**9, 2)), y),
    lambda: gw.Whitener(rng.random((4_100_000, 1)), covariance, n_neighbors=1000),
    lambda: gw.Whitener(np.zeros((9, 21)), covariance),
    lambda: gw.variogram(coords, y, bins=10**9),
    lambda: small.predict_grid(1e-9),
    lambda: small.sample(coords, 10**8),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""
    assert python(CAPPED + code).count(b"limit of") == 11
