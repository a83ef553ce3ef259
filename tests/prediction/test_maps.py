"""Maps with covariates, masks and reference systems."""

import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray  # noqa: F401
import shapely
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import geowhiten as gw
from rasters import cell_centres, write_raster

WEST, NORTH = 180_000, 331_000
BOUNDS = WEST, NORTH - 1_000, WEST + 1_000, NORTH
COVARIANCE = gw.Exponential(length_scale=300, variance=2, nugget=0.3)


@pytest.fixture
def points(coords, rng):
    shapes = gpd.points_from_xy(*(coords * [1_000, -1_000] + [WEST, NORTH]).T)
    soil = pd.Categorical(rng.choice([10, 20, 40], len(coords)))
    return gpd.GeoDataFrame(
        {"rain": rng.random(len(coords)), "soil": soil}, None, geometry=shapes, crs=28992
    )


@pytest.fixture
def model(points, y):
    return gw.Kriging(covariance=COVARIANCE).fit(points, y + 3 * points.rain)


@pytest.fixture
def plain(points, y):
    return gw.Kriging(covariance=COVARIANCE).fit(points.geometry, y)


def cells_of(grid, **columns):
    east, north = np.meshgrid(*(grid[name] for name in grid["mean"].dims[::-1]))
    shapes = gpd.points_from_xy(east.ravel(), north.ravel(), crs=grid.attrs["crs"])
    flat = {name: np.broadcast_to(values, east.shape).ravel() for name, values in columns.items()}
    return gpd.GeoDataFrame(flat, geometry=shapes)


def assert_predicts(grid, model, **columns):
    cells = cells_of(grid, **columns)
    known, expected = cells.notna().all(axis=1), np.full((2, len(cells)), np.nan)
    expected[:, known] = model.predict(cells[known], return_std=True)
    assert_allclose(np.reshape([grid["mean"], grid["std"]], (2, -1)), expected, atol=1e-9)


@pytest.mark.parametrize("learner", ["kriging", None, "pipeline"])
def test_rasters_give_the_grid_and_the_features(points, y, rng, tmp_path, learner):
    if learner == "pipeline":
        encoder = make_column_transformer((OneHotEncoder(), ["soil"]), ("passthrough", ["rain"]))
        learner = make_pipeline(encoder, Ridge())
    model = gw.Kriging() if learner == "kriging" else gw.SpatialRegressor(learner)
    model.set_params(covariance=COVARIANCE).fit(points, y + 3 * points.rain)
    bands = {"soil": rng.choice([10.0, 20, 40], (8, 10)), "rain": rng.random((8, 10))}
    bands["rain"][2, 3] = np.nan
    path = write_raster(
        tmp_path / "r.tif", bands | {"idle": np.full((8, 10), np.nan)}, WEST, NORTH, 100
    )
    grid = model.predict_grid(features=path)
    assert_array_equal(np.meshgrid(grid.x, grid.y), cell_centres(WEST, NORTH, 100, (8, 10)))
    assert_predicts(grid, model, **bands)
    part = model.predict_grid(features=path, bounds=(WEST + 250, 0, 1e6, NORTH - 100))
    xarray.testing.assert_allclose(part, grid.isel(x=slice(2, None), y=slice(1, None)))


def test_the_finest_raster_gives_the_grid_and_classes_are_never_blended(model, rng, tmp_path):
    soil = rng.choice([10.0, 40], (4, 4))
    east, north = cell_centres(WEST - 200, NORTH + 200, 200, (8, 8))
    paths = [
        write_raster(
            tmp_path / "RAIN.tif", (east - north) / 2e3 + 75, WEST - 200, NORTH + 200, 200
        ),
        write_raster(tmp_path / "soil.tif", np.kron(soil, np.ones((2, 2))), WEST, NORTH, 100),
    ]
    for resolution, repeats in [(None, 2), (50, 4)]:
        grid = model.predict_grid(resolution, features=paths)
        rain = (grid.x.values - grid.y.values[:, None]) / 2e3 + 75
        assert_predicts(grid, model, rain=rain, soil=np.kron(soil, np.ones((repeats, repeats))))


def test_a_raster_in_another_system_keeps_its_grid_or_comes_to_the_models(model, tmp_path):
    lon, lat = cell_centres(5.73, 50.98, 0.002, (15, 20))
    path = write_raster(tmp_path / "rain.tif", 30 * (lon - 5.73), 5.73, 50.98, 0.002, "EPSG:4326")
    grid = model.predict_grid(features=path, at={"soil": 20})
    assert_allclose(np.meshgrid(grid.lon, grid.lat), [lon, lat])
    assert_predicts(grid, model, rain=30 * (lon - 5.73), soil=20)
    grid = model.predict_grid(100, bounds=BOUNDS, features=path, at={"soil": 20})
    lon = cells_of(grid).to_crs(4326).geometry.x.to_numpy().reshape(10, 10)
    assert_predicts(grid, model, rain=30 * (lon - 5.73), soil=20)


def test_at_fixes_a_date_that_is_a_coordinate(points, y, rng):
    X = points[["geometry"]].assign(date=pd.to_datetime(rng.integers(9, size=len(y)), unit="D"))
    covariance = gw.Exponential(length_scale=[300, 300, 3], variance=2, nugget=0.3)
    model = gw.Kriging(coords=["geometry", "date"], covariance=covariance).fit(X, y)
    grid = model.predict_grid(200, at={"date": "1970-01-04"}, max_distance=500)
    assert_predicts(grid, model, date=np.datetime64("1970-01-04", "s"))


def test_a_mask_in_any_system_keeps_the_cells_whose_centres_it_holds(plain, tmp_path):
    ring = shapely.Point(WEST + 500, NORTH - 500).buffer(400).exterior.buffer(73)
    gpd.GeoSeries([ring, None], crs=28992).to_crs(4326).to_file(tmp_path / "ring.gpkg")
    for mask in (ring, tmp_path / "ring.gpkg"):
        grid = plain.predict_grid(1.7, mask=mask, bounds=BOUNDS)
        inside = shapely.contains_xy(ring, *np.meshgrid(grid.x, grid.y))
        assert (grid["mean"].notnull() != inside).sum() <= 2 * (mask is not ring)
    square = shapely.box(WEST - 50, NORTH - 30, WEST + 20, NORTH + 10)
    assert plain.predict_grid(10, mask=square).rio.bounds() == square.bounds


def test_bounds_masks_and_rasters_may_cross_the_date_line(coords, y, tmp_path):
    lon = (coords[:, 0] * 4 + 358) % 360 - 180
    X = pd.DataFrame({"lon": lon, "lat": coords[:, 1], "rain": coords[::-1, 0]})
    model, rain = gw.Kriging().fit(X, y), np.tile(np.linspace(0, 1, 360), (2, 1))
    path = write_raster(tmp_path / "rain.tif", rain, -180, 1, 1, "EPSG:4326")
    grid = model.predict_grid(features=path, bounds=(178, 0, -178, 1))
    assert grid.lon.values.tolist() == [178.5, 179.5, 180.5, 181.5]
    assert_predicts(grid, model, rain=rain[0, [358, 359, 0, 1]])
    halves = gpd.GeoSeries([shapely.box(179, 0, 180, 1), shapely.box(-180, 0, -179, 1)], crs=4326)
    for mask in (halves, halves.to_crs(3832).buffer(1).to_frame("geometry").dissolve()):
        masked = model.predict_grid(features=path, bounds=(178, 0, -178, 1), mask=mask)
        assert masked["mean"].notnull().values.tolist() == [[False, True, True, False]]
    assert model.predict_grid(1, features=path, mask=halves).lon.values.tolist() == [179.5, 180.5]


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
@pytest.mark.parametrize(("crs", "resolution"), [(None, 100), ("EPSG:4326", 0.002)])
def test_xarrays_own_writers_keep_the_reference_system(plain, tmp_path, crs, resolution):
    grid = plain.predict_grid(resolution, crs=crs)
    assert grid.attrs == {"crs": crs or "EPSG:28992", "resolution": [resolution] * 2}
    assert_predicts(grid, plain)
    grid.rio.to_raster(tmp_path / "map.tif")
    grid.to_netcdf(tmp_path / "map.nc")
    for name in (f"{tmp_path}/map.tif", f"netcdf:{tmp_path}/map.nc:mean"):
        with rasterio.open(name) as raster:
            assert raster.crs == grid.attrs["crs"]
            assert_allclose(raster.xy(0, 0), cells_of(grid).get_coordinates().iloc[0])
            assert_allclose(raster.read(1), grid["mean"])


def test_a_streamed_file_is_cloud_optimized_and_equals_the_grid(model, rng, tmp_path):
    rain = rng.random((520, 530)).astype("float32")
    path = write_raster(tmp_path / "rain.tif", rain, WEST, NORTH, 2)
    options = {"features": path, "at": {"soil": 10}, "max_distance": 10}
    plan = model.plan_grid(**options).adding(quantiles=[0.5], above=[1.5])
    pickle.loads(pickle.dumps(plan)).write(tmp_path / "map.tif")
    grid = model.predict_grid(**options)
    with rasterio.open(tmp_path / "map.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.descriptions == ("mean", "std", "quantile_0.5", "above_1.5")
        assert (raster.crs, raster.transform) == ("EPSG:28992", grid.rio.transform())
        mean, std, median, chance = raster.read()
    assert_allclose([mean, std, median], [grid["mean"], grid["std"], grid["mean"]], atol=1e-12)
    assert_array_equal(chance > 0.5, mean > 1.5)
    assert_predicts(grid, model, rain=np.where(np.isnan(mean), np.nan, rain), soil=10)


def test_a_map_that_cannot_be_made_says_why(model, plain, points, y, tmp_path):
    rain = write_raster(tmp_path / "rain.tif", np.ones((9, 9)), WEST, NORTH, 100)
    far = write_raster(tmp_path / "soil.tif", np.ones((2, 2)), 0, 100, 200)
    unknown = gw.Kriging(covariance=COVARIANCE).fit(points.get_coordinates(), y)
    text = gw.Kriging().fit(points.assign(soil=np.resize(["clay", "sand"], len(y))), y)
    speck = shapely.box(WEST, NORTH - 1, WEST + 1, NORTH)
    for call, message in [
        (lambda: plain.predict_grid(), "needs a resolution"),
        (lambda: model.predict_grid(features=rain), r"\['soil'\] come neither .* have \['rain'\]"),
        (lambda: model.predict_grid(features=[rain, far]), "soil.tif does not overlap"),
        (lambda: model.predict_grid(9, at={"rain": 1, "soil": 7}), "not among the classes"),
        (lambda: model.predict_grid(9, at={"rain": [1, 2], "soil": 10}), "one value for 'rain'"),
        (lambda: model.predict_grid(9, at={"x": 1}), r"can fix are \['rain', 'soil'\]"),
        (lambda: text.predict_grid(features={"rain": rain, "soil": rain}), "holds codes"),
        (lambda: unknown.predict_grid(features=far), "no value at any of the points"),
        (lambda: unknown.predict_grid(9, mask=points.buffer(9).to_crs(4326)), "in degrees"),
        (lambda: plain.predict_grid(features=rain, bounds=(0, 0, 1, 1)), "outside the rasters"),
        (lambda: plain.predict_grid(features=rain, mask=speck), "no cell lies inside the mask"),
        (lambda: plain.predict_grid(9, mask=points), "row 0 is a Point"),
        (lambda: plain.predict_grid(9, mask=[shapely.Polygon()]), "no polygon"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
