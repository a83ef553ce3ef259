import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import geowhiten as gw
import reference

DISTANCES = np.append(0, np.geomspace(1e-9, 300, 5_000))


@pytest.mark.parametrize(
    "family",
    [gw.Exponential(), gw.Gaussian(), gw.Spherical()]
    + [gw.Matern(smoothness=nu) for nu in (0.01, 0.1, 0.3, 0.5, 0.8, 1, 1.5, 2.5, 3.7, 12)]
    + [gw.PoweredExponential(power=power) for power in (0.1, 0.7, 1, 1.6, 2)],
    ids=repr,
)
def test_correlation_equals_scipy(family):
    family = family.replace(length_scale=3.0)
    expected = reference.correlation(family, DISTANCES / 3)
    assert_allclose(family.correlation(DISTANCES), expected, rtol=0, atol=2e-12)


def test_very_smooth_matern_is_nearly_gaussian():
    matern = gw.Matern(smoothness=1000, length_scale=1)
    assert_allclose(matern.correlation(DISTANCES), np.exp(-(DISTANCES**2) / 2), atol=3e-4)


def test_correlation_falls_to_a_twentieth_at_the_practical_range():
    assert gw.Exponential(length_scale=7).practical_range == pytest.approx(7 * np.log(20))
    both = gw.Exponential(length_scale=1, variance=3) + gw.Gaussian(length_scale=9, variance=1)
    distance = both.practical_range
    assert 0.75 * np.exp(-distance) + 0.25 * np.exp(-(distance**2) / 162) == pytest.approx(0.05)


def test_parts_of_a_sum_share_nugget_and_anisotropy():
    both = gw.Exponential(nugget=0.1) + gw.Gaussian(anisotropy=(30, 0.5))
    assert (both.nugget, both.anisotropy) == (0.1, (30, 0.5))
    assert both.set_params(nugget=0.2, second__variance=4).second == gw.Gaussian(
        variance=4, nugget=0.2, anisotropy=(30, 0.5)
    )
    with pytest.raises(ValueError, match="share one nugget"):
        gw.Exponential(nugget=0.1) + gw.Gaussian(nugget=0.2)
    with pytest.raises(TypeError, match="two single families"):
        both + gw.Gaussian()


def test_clones_are_equal_and_independent():
    original = gw.Matern(smoothness=1.5, length_scale=(1, 2, 3)) + gw.Spherical(variance=2)
    twin = clone(original)
    assert twin == original
    assert twin.set_params(first__smoothness=2) != original
    assert gw.Exponential() != gw.Gaussian()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"length_scale": -1}, "length_scale must be greater than 0"),
        ({"length_scale": (1, 0, 1)}, "length_scale must be greater than 0"),
        ({"variance": np.nan}, "variance must be a finite number"),
        ({"nugget": -0.1}, "nugget must lie within"),
        ({"smoothness": 0}, "smoothness must lie within"),
        ({"anisotropy": (30, 2)}, "short axis over long"),
        ({"anisotropy": "yes"}, "anisotropy must be"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        gw.Matern(**parameters)
    untouched = gw.Matern()
    with pytest.raises(ValueError, match=message):
        untouched.set_params(**parameters)
    assert untouched == gw.Matern()
