import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import geowhiten as gw

FIT = "fit train.csv --target z -o m.gw"


def test_dates_and_classes_are_features_and_identifiers_are_not(cli, table, rng):
    table.assign(
        serial=rng.permutation(120) + 500,
        SiteID=rng.choice(10**6, 120),
        height=rng.choice(10**3, 120, replace=False),
        humid=rng.choice(10**3, 120),
        soil=rng.choice(["clay", "sand"], 120),
        day=pd.date_range("2020-01-01", periods=120).strftime("%d.%m.%Y"),
    ).to_csv("train.csv", index=False)
    said = cli(f"{FIT} --method backfit")
    assert "Features: rain, height, humid, soil (classes), day (dates)\n" in said
    assert "serial (identifier), SiteID (identifier)\n" in said
    kinds = [column.kind for column in gw.load("m.gw").columns_]
    assert kinds == ["number"] * 5 + ["class", "date"]
    assert "Features: serial\n" in cli(f"{FIT} --learner kriging --features serial")


@pytest.mark.parametrize("learner", ["boosting", "linear", "kriging"])
def test_codes_get_a_mean_each_however_they_are_spelled(cli, table, learner):
    code = np.array([11, 21, 41])[table.index % 3]
    table.assign(code=code, z=table.z + 20 * (code == 21)).to_csv("train.csv", index=False)
    cli(f"{FIT} --exclude rain --categorical code --learner {learner}")
    Path("new.csv").write_text("x,y,code\n.5,.5,11\n.5,.5,21\n.5,.5,41\n.5,.5,21.0\n")
    pd.read_csv("new.csv").to_parquet("new.parquet")
    for name in ("new.csv", "new.parquet"):
        cli(f"predict m.gw {name} -o out.csv")
        found = pd.read_csv("out.csv").prediction
        assert_allclose(found - found[0], [0, 20, 0, 20], atol=1.5)
        assert found[3] == pytest.approx(found[1])


@pytest.mark.parametrize("learner", ["boosting", "linear", "kriging"])
def test_a_date_is_the_same_date_in_every_spelling(cli, table, learner):
    days = pd.date_range("2020-01-01", periods=120)
    table.assign(day=days.where(table.index != 7), z=table.z + table.index / 2).to_csv("train.csv")
    cli(f"{FIT} --features day --learner {learner}")
    new = pd.DataFrame({"x": 0.5, "y": 0.5, "day": days[[20, 100]]})
    new.to_parquet("new.parquet")
    new.assign(day=new.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")).to_parquet(
        "zone.parquet"
    )
    new.to_csv("new.csv", date_format="%Y-%m-%d 00:00:00")
    expected = gw.load("m.gw").predict(new)
    assert expected[1] - expected[0] == pytest.approx(40, abs=4)
    for name in ("new.csv", "new.parquet", "zone.parquet"):
        cli(f"predict m.gw {name} -o out.csv")
        assert_allclose(pd.read_csv("out.csv").prediction, expected)
    assert "spatial" in cli(
        f"validate train.csv --target z --features day --learner {learner} --folds 2"
    )


def test_a_day_that_may_be_a_month_is_named(cli, table):
    table.assign(day=["03/04/2020", "05/06/2020"] * 60).to_csv("train.csv")
    assert "day and the month" in cli(FIT, fails=True)


@pytest.mark.filterwarnings("always::UserWarning")
def test_classes_that_may_be_one_are_named(cli, table):
    table.assign(soil=["Clay", "clay", "sand"] * 40).to_csv("train.csv")
    assert "('Clay', 'clay') count as two" in cli(f"{FIT} --learner kriging --features soil")


def test_an_escaped_class_is_the_same_class(cli, table):
    level = np.where(table.index % 2, "-low", "+high")
    table.assign(level=level, z=table.z + 9 * (table.index % 2)).to_csv("train.csv", index=False)
    cli(f"{FIT} --features level --learner kriging")
    assert "120 text cell(s)" in cli("predict m.gw train.csv -o out.csv")
    assert "apostrophe" not in cli("predict m.gw out.csv --prefix again_ -o again.csv")
    again = pd.read_csv("again.csv")
    assert set(again.level) == {"'-low", "'+high"}
    assert_allclose(again.again_prediction, again.prediction)


def test_a_model_and_a_recipe_remember_the_missing_mark(cli, table):
    gaps = table.assign(rain=table.rain.mask(table.index < 9))
    gaps.fillna(-9999).to_csv("train.csv", index=False)
    cli(f"{FIT} --learner linear --missing -9999")
    cli("predict m.gw train.csv -o out.csv")
    expected = gw.load("m.gw").predict(gaps[["x", "y", "rain"]])
    assert_allclose(pd.read_csv("out.csv").prediction, expected)
    cli("whiten train.csv --target z --missing -9999 -o white.csv")
    cli("whiten train.csv --recipe white.recipe.json -o new.csv")
    assert pd.read_csv("new.csv").rain.isna().equals(gaps.rain.isna())


def test_quantiles_and_chances_equal_the_library(cli, table):
    cli(f"{FIT} --learner kriging --transform log")
    cli("predict m.gw train.csv --quantiles 0.1,0.5 --above 11 --above 12.5 --prefix z_ -o out.csv")
    out, model, X = pd.read_csv("out.csv"), gw.load("m.gw"), table[["x", "y"]]
    assert_allclose(
        out[["z_quantile_0.1", "z_quantile_0.5"]], model.predict_quantiles(X, [0.1, 0.5])
    )
    assert_allclose(out["z_above_11"], model.predict_exceedance(X, 11))
    assert_allclose(out["z_above_12.5"], model.predict_exceedance(X, 12.5))
    assert "between 0 and 1" in cli("predict m.gw train.csv --quantiles 90 -o o.csv", fails=True)


@pytest.mark.filterwarnings("always::UserWarning")
def test_a_warning_is_printed_once_with_the_files_row_numbers(cli, table, monkeypatch):
    cli(f"{FIT} --learner kriging")
    predict = gw.Kriging.predict_distribution

    def warning(model, X, **options):
        warnings.warn(f"{len(X)} rows are odd, such as rows 0, 1 and 2.", stacklevel=1)
        for name in ("band1", "band2"):
            warnings.warn(f"Column {name!r} is odd, first in row 0.", stacklevel=1)
        return predict(model, X, **options)

    monkeypatch.setattr(gw.Kriging, "predict_distribution", warning)
    table.assign(x=table.x.mask(table.index == 1)).to_csv("new.csv")
    assert "Warning: 119 rows are odd, such as rows 1, 3 and 4.\n" in cli(
        "predict m.gw new.csv -o o.csv"
    )
    monkeypatch.setattr("geowhiten._io.source.BATCH_ROWS", 50)
    said = cli("predict m.gw new.csv -o o.csv")
    assert [said.count(words) for words in ("Warning", "band1", "band2")] == [3, 1, 1]
    assert "Among rows 1 to 50: 49 rows are odd" in said
    assert "more such rows up to row 120" in said
