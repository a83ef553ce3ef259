import http.server
import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import geowhiten as gw

KRIGE = "--target z --learner kriging -o m.gw"


def write_points(name, table, crs, coords=("x", "y"), fields=("z",), **options):
    points = shapely.to_wkb(shapely.points(table[list(coords)]))
    if name.endswith(".parquet"):
        column = {"encoding": "WKB", "geometry_types": [], "crs": pyproj.CRS(crs).to_json_dict()}
        geo = {"version": "1.0.0", "primary_column": "shape", "columns": {"shape": column}}
        pq.write_table(
            pa.table({"shape": points, "z": table.z}, metadata={"geo": json.dumps(geo)}), name
        )
        return
    if name.endswith(".fgb"):
        options["SPATIAL_INDEX"] = "NO"  # it would sort the rows
    values = [table[field].to_numpy() for field in fields]
    kind = "Point" if len(coords) == 2 else "Point Z"
    pyogrio.raw.write(name, points, values, list(fields), geometry_type=kind, crs=crs, **options)


def read_points(name):
    """The reference system, the points and the other columns, without geowhiten's readers."""
    if name.endswith(".gpkg"):
        info, table = pyogrio.read_arrow(name)
        crs, column = info["crs"], info["geometry_name"]
    else:
        table = pq.read_table(name)
        geo = json.loads(table.schema.metadata[b"geo"])
        crs, column = geo["columns"][geo["primary_column"]]["crs"], geo["primary_column"]
    return pyproj.CRS(crs), shapely.from_wkb(table[column].to_numpy()), table.to_pandas()


@pytest.mark.parametrize(
    ("name", "crs", "other"),
    [
        ("p.gpkg", "EPSG:28992", "EPSG:3857"),
        ("p.geojson", "EPSG:4326", "EPSG:28992"),
        ("q.geojson", "EPSG:28992", "EPSG:4326"),
        ("p.shp", "EPSG:28992", "EPSG:3857"),
        ("p.fgb", "EPSG:4326", "EPSG:3857"),
        ("p.parquet", "EPSG:28992", "EPSG:3857"),
    ],
)
def test_points_bring_their_reference_system(cli, table, name, crs, other):
    write_points(name, table, crs)
    cli(f"fit {name} --target z --learner kriging -o m.gw")
    cli(f"predict m.gw {name} -o out.csv")
    model = gw.Kriging(geographic=crs == "EPSG:4326").fit(table[["x", "y"]], table.z)
    assert_allclose(pd.read_csv("out.csv").prediction, model.predict(table[["x", "y"]]))
    x, y = pyproj.Transformer.from_crs(crs, other, always_xy=True).transform(table.x, table.y)
    write_points("other.gpkg", table.assign(x=x, y=y), other)
    pd.DataFrame({"a": x, "b": y}).to_csv("other.csv")
    for elsewhere in ("other.gpkg", f"other.csv --coords a,b --crs {other}"):
        cli(f"predict m.gw {elsewhere} -o moved.csv")
        moved, out = pd.read_csv("moved.csv"), pd.read_csv("out.csv")
        assert_allclose(moved.prediction, out.prediction, atol=0.05)  # datum shifts err by 1 mm
    assert "differ" in cli(f"predict m.gw other.gpkg --crs {crs} -o out.csv", fails=True)
    cli("predict m.gw --grid 0.5 -o map.tif")
    with rasterio.open("map.tif") as raster:
        assert raster.crs == crs


def test_degrees_are_never_read_as_metres(cli, table):
    cli("fit train.csv --target z --learner kriging -o m.gw")
    write_points("p.geojson", table, "EPSG:4326")
    table.rename(columns={"x": "lon", "y": "lat"}).to_csv("degrees.csv")
    assert "does not suit" in cli("predict m.gw p.geojson -o out.csv", fails=True)
    assert "--coords" in cli("predict m.gw degrees.csv -o out.csv", fails=True)


def test_a_geotiff_is_north_up_and_keeps_its_values(cli):
    x, y = np.meshgrid([0.5, 1.5, 2.5], [1.5, 0.5])
    pd.DataFrame({"y": y.ravel(), "x": x.ravel(), "z": (x + 10 * y).ravel()}).to_csv("t.csv")
    cli(
        "fit t.csv --target z --learner kriging -o m.gw "
        "--covariance 'exponential(length_scale=1, variance=1, nugget=0)'"
    )
    cli("predict m.gw --grid 1 --bounds 0,0,4,2 --max-distance 0.5 --crs EPSG:28992 -o map.tif")
    with rasterio.open("map.tif") as raster:
        mean, std = raster.read(masked=True)
        sampled = [values[0] for values in raster.sample(zip(x.flat, y.flat, strict=True))]
        assert (raster.crs, raster.descriptions) == ("EPSG:28992", ("mean", "std"))
    assert_allclose([mean[:, :3].ravel(), sampled], [(x + 10 * y).ravel()] * 2)
    assert_allclose(std[:, :3], 0, atol=1e-6)
    assert_array_equal(mean.mask, [[False, False, False, True]] * 2)


def test_a_learner_without_features_maps_too(cli, table):
    cli("fit train.csv --target z --exclude rain --learner linear --transform log -o m.gw")
    cli("predict m.gw --grid 1 --bounds 0,0,1,2 -o map.tif")
    with rasterio.open("map.tif") as raster:
        centres = pd.DataFrame({"x": 0.5, "y": [1.5, 0.5]})
        assert_allclose(raster.read()[..., 0], gw.load("m.gw").predict(centres, return_std=True))


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("train.csv", "o.gpkg"),
        ("train.csv", "o.geoparquet"),
        ("p.parquet", "o.parquet"),
        ("p.parquet", "o.gpkg"),
        ("p.gpkg", "o.parquet"),
    ],
)
def test_predictions_are_written_as_points(cli, table, name, output):
    for points in ("p.parquet", "p.gpkg"):
        write_points(points, table, "EPSG:28992")
    table.assign(fid=7).to_csv("train.csv", index=False)
    cli(f"fit train.csv --crs 28992 {KRIGE}")
    cli(f"predict m.gw {name} -o {output}")
    cli(f"predict m.gw {output} --prefix again_ -o again.csv")
    crs, points, rows = read_points(output)
    expected = gw.load("m.gw").predict(table[["x", "y"]])
    assert crs == "EPSG:28992"
    assert_array_equal(shapely.get_coordinates(points), table[["x", "y"]])
    assert_allclose([rows.prediction, pd.read_csv("again.csv").again_prediction], [expected] * 2)


def test_a_whitened_geoparquet_file_is_still_one(cli, table):
    write_points("p.parquet", table, "EPSG:28992")
    cli("whiten p.parquet --target z -o white.parquet")
    cli("whiten p.parquet --recipe white.recipe.json -o new.gpkg")
    assert read_points("white.parquet")[0] == read_points("new.gpkg")[0] == "EPSG:28992"


def test_a_bad_row_far_down_is_named_and_the_old_geopackage_stays(cli, table, monkeypatch):
    cli(f"fit train.csv --crs 28992 {KRIGE}")
    monkeypatch.setattr("geowhiten._io.source.BATCH_ROWS", 50)
    Path("new.csv").write_text(Path("train.csv").read_text() + "s,here,1,1,1\n")
    Path("o.gpkg").write_text("old")
    assert "'here' in row 121" in cli("predict m.gw new.csv -o o.gpkg", fails=True)
    assert Path("o.gpkg").read_text() == "old"


def test_heights_do_not_change_the_reference_system_and_are_kept(cli, table):
    write_points("flat.gpkg", table, "EPSG:4326")
    write_points("high.geojson", table, "EPSG:4979", coords=["x", "y", "rain"])
    cli(f"fit flat.gpkg {KRIGE}")
    for name in ("flat.gpkg", "high.geojson"):
        cli(f"predict m.gw {name} -o {name}.csv")
    flat, high = pd.read_csv("flat.gpkg.csv"), pd.read_csv("high.geojson.csv")
    assert list(flat) == ["z", "lon", "lat", "prediction", "std", "lower", "upper"]
    assert_allclose(high.prediction, flat.prediction)
    assert_allclose(shapely.get_z(shapely.from_wkt(high.geometry)), table.rain)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("srid", ["0", "-1"])
@pytest.mark.parametrize(
    ("option", "said"),
    [("--planar", "planar"), ("--crs 28992", "EPSG:28992"), ("--crs 4326", "EPSG:4326")],
)
def test_an_option_settles_a_geopackage_without_a_reference_system(cli, table, srid, option, said):
    write_points("p.gpkg", table, None, layer_options={"SRID": srid})
    assert f"Coordinates: x, y ({said})" in cli(f"fit p.gpkg {option} {KRIGE}")
    cli("predict m.gw p.gpkg -o out.csv")
    expected = gw.Kriging(geographic="4326" in option).fit(table[["x", "y"]], table.z)
    assert_allclose(pd.read_csv("out.csv").prediction, expected.predict(table[["x", "y"]]))


def test_a_geopackages_key_is_kept(cli, table):
    table["site_id"] = 1000 + 7 * table.index
    write_points("p.gpkg", table, "EPSG:28992", fields=["site_id", "z"], FID="site_id")
    cli(f"fit p.gpkg {KRIGE}")
    cli("predict m.gw p.gpkg -o out.csv")
    assert_array_equal(pd.read_csv("out.csv").site_id, table.site_id)


def test_a_geojson_file_from_a_careless_script_is_read(cli, table):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [str(row.x), str(row.y)]},
            "properties": {"z": row.z if row.Index else "n/a"},
        }
        for row in table.itertuples()
    ]
    Path("p.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert "1 of 120 rows lack" in cli(f"fit p.geojson {KRIGE}")
    assert_array_equal(gw.load("m.gw").training_coords_, table[["x", "y"]][1:])
    assert_array_equal(gw.load("m.gw").training_response_, table.z[1:])


def test_a_shapefile_that_does_not_state_its_encoding_takes_the_option(cli, table):
    write_points(
        "p.shp", table.assign(town="Liège"), "EPSG:28992", fields=["town", "z"], encoding="cp1252"
    )
    Path("p.cpg").unlink()
    cli(f"fit train.csv {KRIGE}")
    assert "--encoding" in cli("predict m.gw p.shp -o out.csv", fails=True)
    cli("predict m.gw p.shp --encoding cp1252 -o out.csv")
    assert set(pd.read_csv("out.csv").town) == {"Liège"}


def test_one_of_several_layers_is_named(cli, table):
    write_points("p.gpkg", table, "EPSG:28992", layer="all")
    write_points("p.gpkg", table[:30], "EPSG:28992", layer="some")
    assert "--layer" in cli(f"fit p.gpkg {KRIGE}", fails=True)
    assert "Rows: 30" in cli(f"fit p.gpkg --layer some {KRIGE}")
    assert "would lose" in cli("predict m.gw train.csv -o p.gpkg", fails=True)


@pytest.mark.filterwarnings("ignore:.*link is not followed")
def test_a_reference_system_given_as_a_link_is_not_fetched(cli, table):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    write_points("p.geojson", table, "EPSG:28992")
    content = json.loads(Path("p.geojson").read_text())
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/crs"
            link = {"type": "link", "properties": {"href": address, "type": "proj4"}}
            content["crs"] = content["features"][0]["geometry"]["crs"] = link
            Path("p.geojson").write_text(json.dumps(content))
            Path("misnamed.gpkg").write_text(json.dumps(content))
            said = cli(f"fit p.geojson --crs 28992 {KRIGE}")
            assert "is not the .gpkg file" in cli(f"fit misnamed.gpkg {KRIGE}", fails=True)
        finally:
            server.shutdown()
    assert not requests
    assert "EPSG:28992" in said


@pytest.mark.parametrize(("given", "crs"), [("ESRI:54035", "ESRI:54035"), ("28992", "EPSG:28992")])
def test_a_map_carries_any_reference_system_in_itself(cli, table, given, crs):
    cli(f"fit train.csv {KRIGE}")
    cli(f"predict m.gw --grid 0.5 --crs {given} -o map.tif")
    with rasterio.open("map.tif") as raster:
        assert raster.files == ["map.tif"]
        assert pyproj.CRS(raster.crs.to_wkt()).equals(crs)


def test_a_new_map_leaves_no_overview_or_statistics_of_the_old(cli, table):
    cli(f"fit train.csv {KRIGE}")
    cli("predict m.gw --grid 0.05 -o map.tif")
    updating = {"ignore_cog_layout_break": True}
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("map.tif", "r+", **updating) as raster:
        raster.build_overviews([2])
    Path("map.tif.aux.xml").write_text("<PAMDataset/>")
    assert len(list(Path().glob("map.tif*"))) == 3
    cli("predict m.gw --grid 0.04 -o map.tif")
    assert list(Path().glob("map.tif*")) == [Path("map.tif")]
