import doctest
import importlib
import inspect
import pkgutil
import re
import shlex
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose

import geowhiten as gw
from geowhiten.cli import run
from manual import PAGES, ROOT, blocks, run_python, shown_outputs

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def assert_prints(printed, shown):
    """The same words. Figures, which vary with the processor and the libraries' versions, agree to
    10%, or to 1 in the last digit shown, up to the third decimal."""
    assert NUMBER.sub("0", printed).split() == NUMBER.sub("0", shown).split()
    for found, expected in zip(NUMBER.findall(printed), NUMBER.findall(shown), strict=True):
        rounding = 1.01 * 10.0 ** max(Decimal(expected).as_tuple().exponent, -3)
        assert float(found) == pytest.approx(float(expected), rel=0.1, abs=rounding), printed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python_examples_print_and_draw_what_is_shown(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    if "import torch" in text and not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    for printed, shown in zip(run_python(page, tmp_path), shown_outputs(page), strict=True):
        if shown is not None:
            assert_prints(printed, shown)
    drawn = {path.name for path in tmp_path.glob("*.png")}
    assert drawn <= set(re.findall(r"images/(\S+\.png)", text))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.stem
)
@pytest.mark.filterwarnings("default::geowhiten.ExtrapolationWarning")  # as the pages say
def test_commands_run(page, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in data.iterdir():
        (tmp_path / path.name).symlink_to(path.resolve())
    for line in "".join(blocks(page, "console")).replace("\\\n", "").splitlines():
        prompt, program, *arguments = shlex.split(line)
        assert prompt == "$"
        if program == "python":
            exec(arguments[1], {})
        else:
            assert run(arguments) == 0


@pytest.mark.parametrize(
    "name",
    [
        module.name
        for module in pkgutil.walk_packages(gw.__path__, "geowhiten.")
        if not module.name.startswith(("geowhiten.__", "geowhiten._core"))
    ],
)
def test_docstring_examples_run(name):
    assert not doctest.testmod(importlib.import_module(name)).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()


REFERENCE = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.M)


def test_the_reference_names_everything_public():
    public = {f"{each.__name__}.{name}" for each in (gw, gw.plot, gw.dask) for name in each.__all__}
    assert not public - set(REFERENCE)


@pytest.mark.parametrize("name", REFERENCE)
def test_docstrings_name_every_argument(name):
    item = pkgutil.resolve_name(name)
    # Users never call the constructor of a private class or of a warning.
    texts = {} if "._" in name or name.endswith("Warning") else {item: item.__doc__}
    assert item.__doc__
    for key, method in inspect.getmembers(item, inspect.isfunction):
        if key[0] != "_" and "geowhiten" in method.__module__:
            texts[method] = inspect.getdoc(method)
    for each, text in texts.items():
        assert text, f"{each.__qualname__} has no docstring"
        words = re.findall(r"\w+", text.partition(">>>")[0])  # an example explains nothing
        unnamed = set(inspect.signature(each).parameters) - {"self", *words}
        assert not unnamed, f"{each.__qualname__} does not name {unnamed}"


# The conversions in docs/conventions.md.
LAGS = np.array([0.3, 1.1, 2.9])


def test_gstools_parameters_convert():
    import gstools

    for theirs, ours in [
        (gstools.Exponential(len_scale=2), gw.Exponential(length_scale=2)),
        (gstools.Gaussian(len_scale=2), gw.Gaussian(length_scale=2 * (2 / np.pi) ** 0.5)),
        (gstools.Matern(len_scale=2, nu=0.8), gw.Matern(length_scale=2 * 2**0.5, smoothness=0.8)),
        (gstools.Spherical(len_scale=2), gw.Spherical(length_scale=2)),
    ]:
        assert_allclose(ours.correlation(LAGS), theirs.correlation(LAGS), atol=1e-10)
    theirs = gstools.Exponential(dim=2, len_scale=2, anis=0.4, angles=0.5)
    ours = gw.Exponential(
        length_scale=2, variance=1, nugget=0, anisotropy=(90 - np.degrees(0.5), 0.4)
    )
    assert_allclose(
        gw.Whitener([[0, 0]], ours).at([[1, 2]]).weights[:, 0], theirs.cor_spatial([[1], [2]])
    )


@pytest.mark.parametrize(
    ("family", "factor"),
    [(gw.Exponential, 1 / 3), (gw.Gaussian, 4 / 7 / 2**0.5), (gw.Spherical, 1)],
)
def test_pykrige_parameters_convert(coords, y, family, factor):
    from pykrige import OrdinaryKriging

    given = {"psill": 2, "range": 0.6, "nugget": 0.3}
    theirs = OrdinaryKriging(
        *coords.T, y, family.__name__.lower(), given, anisotropy_scaling=2.5, anisotropy_angle=20
    )
    ours = family(length_scale=0.6 * factor, variance=2, nugget=0.3, anisotropy=(90 - 20, 1 / 2.5))
    mean, std = (
        gw.Kriging(covariance=ours).fit(coords, y).predict(coords[:9] + 0.01, return_std=True)
    )
    assert_allclose([mean, std**2], theirs.execute("points", *(coords[:9] + 0.01).T), rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("exponential", gw.Exponential(length_scale=0.2)),
        ("gaussian", gw.Gaussian(length_scale=0.2 / 2**0.5)),
        ("matern", gw.Matern(length_scale=0.2, smoothness=0.8)),
    ],
)
def test_gpboost_parameters_convert(coords, y, name, ours):
    import gpboost

    theirs = gpboost.GPModel(gp_coords=coords, cov_function=name, cov_fct_shape=0.8)
    whitener = gw.Whitener(coords, ours.replace(variance=2, nugget=0.3), n_neighbors=119)
    assert whitener.log_likelihood(y) == pytest.approx(
        -theirs.neg_log_likelihood(np.array([0.3, 2, 0.2]), y)
    )


def test_the_theta_form_converts():
    assert_allclose(
        gw.Gaussian(length_scale=(2 * 0.7) ** -0.5).correlation(LAGS), np.exp(-0.7 * LAGS**2)
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (gw.Exponential(length_scale=2), [0.860707976425, 0.576949810380, 0.234570288094]),
        (gw.Gaussian(length_scale=2 / 2**0.5), [0.977751237193, 0.738968488259, 0.122150669540]),
        (
            gw.Matern(length_scale=2 * 1.6**0.5, smoothness=0.8),
            [0.949808624706, 0.738837372003, 0.359991249541],
        ),
        (gw.Spherical(length_scale=2), [0.7766875, 0.2581875, 0]),
    ],
)
def test_gstat_parameters_convert(ours, theirs):
    """From gstat 2.1.6: variogramLine of vgm(1, family, range=2, kappa=0.8), as covariances."""
    assert_allclose(ours.correlation(LAGS), theirs, atol=1e-11)
