"""GeoDataFrames as X."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

import geowhiten as gw

COVARIANCE = gw.Exponential(length_scale=300, variance=2, nugget=0.3)


@pytest.fixture
def table(coords, rng):
    x, y = (coords * 1_000 + [180_000, 330_000]).T
    return pd.DataFrame({"x": x, "y": y, "rain": rng.random(len(x))})


@pytest.fixture
def points(table):
    shapes = gpd.points_from_xy(table.x, table.y)
    return gpd.GeoDataFrame(table[["rain"]], geometry=shapes, crs=28992)


@pytest.mark.parametrize(
    "make", [gw.Kriging, lambda **given: gw.SpatialRegressor(Ridge(), **given)]
)
def test_points_in_any_system_predict_as_their_coordinates_do(make, table, points, y):
    expected = make(covariance=COVARIANCE).fit(table, y).predict(table)
    model = make(covariance=COVARIANCE).fit(points, y)
    assert (model.crs_, model.coords_) == ("EPSG:28992", ["x", "y"])
    assert_allclose(model.predict(points), expected)
    assert_allclose(model.predict(table), expected)
    assert_allclose(model.predict(points.to_crs(4326)), expected, atol=1e-3)
    assert list(points.columns) == ["rain", "geometry"]


def test_the_reference_system_is_saved_and_a_refit_forgets_it(table, points, y, tmp_path):
    model = gw.Kriging(covariance=COVARIANCE).fit(points.geometry, y)
    gw.save(model, tmp_path / "m.gw")
    assert gw.load(tmp_path / "m.gw").crs_ == "EPSG:28992"
    assert model.fit(table, y).crs_ is None


def test_columns_that_repeat_the_points_in_an_old_system_are_no_features(table, points, y):
    degrees = points.assign(x=table.x, y=table.y).to_crs(4326)
    model = gw.Kriging().fit(degrees, y)
    assert list(model.feature_names_in_) == ["lon", "lat", "rain"]
    assert model.space_.geographic
    assert gw.Kriging(coords=["x", "y"]).fit(degrees, y).crs_ is None


def test_a_lone_column_named_y_stays_a_feature(points, y):
    model = gw.Kriging().fit(points.rename(columns={"rain": "y"}), y)
    assert list(model.feature_names_in_) == ["easting", "northing", "y"]


def test_points_without_a_system_are_degrees_if_their_columns_say_so(coords, y):
    table = pd.DataFrame(coords, columns=["lon", "lat"])
    points = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.lon, table.lat))
    assert gw.Kriging().fit(points, y).space_.geographic


def test_a_model_of_plain_degrees_takes_projected_points(points, y):
    degrees = points.to_crs(4326).get_coordinates().to_numpy()
    model = gw.Kriging(geographic=True).fit(degrees, y)
    assert_allclose(model.predict(points.geometry), model.predict(degrees))


def test_the_geometry_may_stand_beside_a_further_coordinate(table, points, y):
    covariance = gw.Exponential(length_scale=[300, 300, 0.5], variance=2, nugget=0.3)
    plain = gw.Kriging(coords=["x", "y", "rain"], covariance=covariance).fit(table, y)
    model = gw.Kriging(coords=["geometry", "rain"], covariance=covariance).fit(points, y)
    assert_allclose(model.predict(points), plain.predict(table))


def test_blocks_and_cross_validation_take_points(table, points, y):
    model, folds = gw.Kriging(covariance=COVARIANCE), gw.BlockKFold(3, buffer=20)
    assert_array_equal(*(cross_val_predict(model, X, y, cv=folds) for X in (table, points)))


def test_bad_points_are_named(table, points, y):
    model, unknown = (gw.Kriging(covariance=COVARIANCE).fit(X, y) for X in (points, table))
    gaps = points.copy()
    gaps.loc[[3, 5], "geometry"] = np.array([None, shapely.Point()])
    for call, message in [
        (lambda: gw.Kriging().fit(gaps, y), "2 missing or empty points, first in row 3"),
        (lambda: gw.Kriging(geographic=True).fit(points, y), "does not suit"),
        (lambda: model.predict(points.buffer(1)), "row 0 is a Polygon"),
        (lambda: model.predict(points.geometry), "lacks the column 'rain'"),
        (lambda: unknown.predict(points.to_crs(4326)), "in degrees"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
