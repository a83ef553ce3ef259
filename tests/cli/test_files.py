import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import geowhiten as gw

GIVEN = "--covariance 'exponential(length_scale=0.25, variance=2, nugget=0.3)'"


def german(text):
    return text.replace(",", ";").replace(".", ",")


SPELLINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": german,
    "quoted decimal commas": lambda text: (
        '"' + german(text).strip().replace(";", '","').replace("\n", '"\n"') + '"'
    ),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Survey of 2020\n\n" + text,
    "title from a spreadsheet": lambda text: "Survey of 2020,,,,\n,,,,\n" + text,
    "empty rows": lambda text: text.replace("\ns050", "\n\n,,,,\ns050") + "\n\n",
    "case and spaces": lambda text: text.replace("id,x,y,rain,z", "ID, X ,Y,Rain , Z").replace(
        ",0", ", 0"
    ),
    "NA": lambda text: text + "s999,0.5,0.5,0.5,NA\ns998,#N/A,0.5,0.5,1\n",
    "row numbers": lambda text: "".join(
        f"{row or ''},{line}\n" for row, line in enumerate(text.splitlines())
    ),
}


def whitened(cli, name, options=""):
    cli(f"whiten {name} --target z {GIVEN} {options} -o out.parquet")
    return pd.read_parquet("out.parquet").select_dtypes("number").to_numpy()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_result(cli, table, spelling):
    Path("saved.csv").write_bytes(SPELLINGS[spelling](Path("train.csv").read_text()).encode())
    assert_array_equal(whitened(cli, "saved.csv"), whitened(cli, "train.csv"))


def test_other_containers_give_the_clean_result(cli, table):
    expected, text = whitened(cli, "train.csv"), Path("train.csv").read_text()
    Path("t[1].tsv.gz").write_bytes(gzip.compress(text.replace(",", "\t").encode()))
    table.to_parquet("t.parquet")
    Path("parts").mkdir()
    for number in range(12):
        table[10 * number : 10 * number + 10].to_parquet(f"parts/part.{number}.parquet")
    for name in ("t[1].tsv.gz", "t.parquet", "parts"):
        assert_array_equal(whitened(cli, name), expected)
    Path("old.csv").write_text(text.replace("s001", "Liège"), encoding="latin-1")
    assert "--encoding" in cli("fit old.csv --target z -o m.gw", fails=True)
    assert_array_equal(whitened(cli, "old.csv", "--encoding latin-1"), expected)


@pytest.mark.parametrize(
    ("cell", "message", "option", "value"),
    [
        ('"1,250"', "--decimal", "--decimal .", "1250"),
        ("<0.1", "--missing", "--missing '<0.1'", ""),
        ("-9999", None, "--missing -9999.0", ""),
    ],
)
def test_a_doubtful_number_is_named_and_an_option_settles_it(
    cli, table, cell, message, option, value
):
    text = Path("train.csv").read_text()
    Path("odd.csv").write_text(f"{text}s999,0.5,0.5,{cell},3\n")
    Path("clean.csv").write_text(f"{text}s999,0.5,0.5,{value},3\n")
    if message:
        error = cli("fit odd.csv --target z -o m.gw", fails=True)
        assert all(words in error for words in ("'rain'", "row 121", message))
    assert_array_equal(whitened(cli, "odd.csv", option), whitened(cli, "clean.csv"))


def write_points(name, table, crs):
    points = shapely.to_wkb(shapely.points(table[["x", "y"]]))
    pyogrio.raw.write(name, points, [table.z.to_numpy()], ["z"], geometry_type="Point", crs=crs)


@pytest.mark.parametrize(
    ("name", "crs", "other"),
    [("p.gpkg", "EPSG:28992", "EPSG:3857"), ("p.geojson", "EPSG:4326", "EPSG:28992")],
)
def test_points_bring_their_reference_system(cli, table, name, crs, other):
    write_points(name, table, crs)
    write_points("other.gpkg", table, other)
    cli(f"fit {name} --target z --learner kriging -o m.gw")
    cli(f"predict m.gw {name} -o out.csv")
    model = gw.Kriging(geographic=crs == "EPSG:4326").fit(table[["x", "y"]], table.z)
    assert_allclose(pd.read_csv("out.csv").prediction, model.predict(table[["x", "y"]]))
    assert f"{crs} and {other} differ" in cli("predict m.gw other.gpkg -o out.csv", fails=True)
    assert "differ" in cli(f"predict m.gw --grid 0.5 --crs {other} -o map.tif", fails=True)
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
