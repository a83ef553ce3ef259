import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import geowhiten as gw

FIT = "fit train.csv --target z -o m.gw"
GIVEN = "--covariance 'Exponential(length_scale=0.25, variance=2, nugget=0.3)'"


@pytest.mark.parametrize("learner", ["boosting", "forest", "linear", "mlp", "knn", "kriging"])
def test_fit_and_predict_equal_the_library(cli, table, learner):
    said = cli(f"{FIT} --learner {learner} {'--method whiten' * (learner != 'kriging')}")
    assert ("Features: none" if learner == "kriging" else "Features: rain") in said
    cli("predict m.gw train.csv -o out.csv --level 0.8")
    model, out = gw.load("m.gw"), pd.read_csv("out.csv")
    X = table[model.feature_names_in_]
    pd.testing.assert_frame_equal(out[table.columns], table)
    expected = [*model.predict(X, return_std=True), *model.predict_interval(X, level=0.8).T]
    assert_allclose(out[["prediction", "std", "lower", "upper"]].T, expected)


@pytest.mark.filterwarnings("always::geowhiten.ExtrapolationWarning")
@pytest.mark.parametrize("learner", ["boosting", "linear"])
def test_text_features_and_gaps_are_used(cli, table, learner):
    soil = np.where(table.index % 2, "clay", "sand")
    table.assign(
        soil=soil, z=table.z + 9 * (soil == "clay"), rain=table.rain.mask(table.index < 5)
    ).to_csv("train.csv")
    cli(f"{FIT} --features rain,soil --learner {learner} --method backfit")
    Path("new.csv").write_text("x,y,rain,soil\n.5,.5,NA,clay\n.5,.5,, sand\n.5,.5,1,\n")
    said = cli("predict m.gw new.csv -o out.parquet")
    assert "'soil' holds a class that training never saw in 1 row, first in row 3" in said
    clay, sand, unknown = pd.read_parquet("out.parquet").prediction
    assert clay - sand == pytest.approx(9, abs=1.5)
    assert np.isfinite(unknown)


def test_rows_keep_their_text_and_those_without_coordinates_stay_empty(cli, table):
    table.assign(z=table.z.mask(table.index < 3), x=table.x.mask(table.index == 9)).to_csv(
        "train.csv"
    )
    assert "4 of 120 rows lack a target or coordinates" in cli(f"{FIT} --learner kriging")
    lines = ["code,X,Y,code", "007,0.50,0.5,NA", "1e3,,0.5,12345678901234567890", "TRUE,.1,.2,"]
    Path("new.csv").write_text("\n".join(lines))
    assert "1 lack" in cli("predict m.gw new.csv -o out.csv")
    written = Path("out.csv").read_text().splitlines()
    assert [line.rsplit(",", 4)[0] for line in written] == lines
    assert written[2].endswith(",,,,")
    assert "--prefix" in cli("predict m.gw out.csv -o again.csv", fails=True)
    cli("predict m.gw out.csv -o again.tsv.gz --prefix new_")
    again = pd.read_csv("again.tsv.gz", sep="\t")
    assert_allclose(again.new_prediction, again.prediction)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_streaming_changes_nothing_and_no_rows_give_no_rows(cli, table, monkeypatch, suffix):
    cli(f"{FIT} --learner linear")
    getattr(table, f"to_{suffix}")(f"new.{suffix}", index=False)
    getattr(table[:0], f"to_{suffix}")(f"none.{suffix}", index=False)
    cli(f"predict m.gw new.{suffix} -o whole.parquet")
    cli(f"predict m.gw none.{suffix} -o empty.parquet")
    monkeypatch.setattr("geowhiten._io.source.BATCH_ROWS", 7)
    cli(f"predict m.gw new.{suffix} -o pieces.parquet")
    whole = pd.read_parquet("whole.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("pieces.parquet"), whole)
    pd.testing.assert_frame_equal(pd.read_parquet("empty.parquet"), whole[:0])


@pytest.mark.parametrize("given", [GIVEN, ""])
def test_the_round_trip_through_files_equals_the_regressor(cli, table, covariance, given):
    table.loc[105, "x"] = np.nan
    train, new = table[:100], table[100:].drop(columns="z")
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    cli(f"whiten train.csv --target z {given} -o white.csv")
    cli("whiten new.csv --recipe white.recipe.json -o new_white.parquet")
    white = pd.read_csv("white.csv")
    new_white = pd.read_parquet("new_white.parquet")
    names = ["rain", "intercept"]
    learner = LinearRegression().fit(white[names], white.z)
    new_white["prediction"] = learner.predict(new_white[names].fillna(0))
    new_white.to_csv("guesses.csv", index=False)
    new_white[["prediction"]].to_csv("bare.csv", index=False)
    cli("recorrelate guesses.csv --recipe white.recipe.json -o out.csv")
    cli("recorrelate bare.csv --sites new.csv --recipe white.recipe.json -o joined.csv")

    model = gw.SpatialRegressor(
        LinearRegression(), covariance=covariance if given else None, method="whiten"
    )
    expected = model.fit(train[["x", "y", "rain"]], train.z).predict(
        new[["x", "y", "rain"]].fillna(0)
    )
    expected[5] = np.nan
    for name in ("out.csv", "joined.csv"):
        assert_allclose(pd.read_csv(name).prediction, expected, rtol=1e-6)
    assert "120 predictions" in cli(
        "recorrelate train2.csv --column z --sites new.csv --recipe white.recipe.json -o o.csv",
        fails=table.to_csv("train2.csv") is None,
    )
    train.assign(x=train.x + 1).to_csv("train.csv", index=False)
    assert "has changed" in cli(
        "recorrelate guesses.csv --recipe white.recipe.json -o out.csv", fails=True
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv --target z -o train.csv", "would change train.csv"),
        ("fit train.csv --target z -o link.csv", "would change train.csv"),
        (f"{FIT} --report m.gw", "would change m.gw"),
        ("fit train.csv --target z -o no/m.gw", "folder does not exist"),
        ("fit none.csv --target z -o m.gw", "no file none.csv"),
        ("fit train.csv --target zinc -o m.gw", "no column 'zinc'"),
        ("fit train.csv --target id -o m.gw", "holds 's000' in row 1"),
        (f"{FIT} --exposure rain", "needs a --distribution"),
        ("validate train.csv --target z --predictions train.csv", "would change train.csv"),
        ("validate train.csv --target z --above 3", "go with --predictions"),
        ("fit train.csv -o m.gw", "--target"),
        (f"{FIT} --features z", "no feature"),
        (f"{FIT} --covariance cubic", "must name one of"),
        (f"{FIT} --covariance 'matern(length_scale=-1)'", "greater than 0"),
        (f"{FIT} --neighbors 1000000", "limit of 1,000"),
        ("predict train.csv m.gw -o out.csv", "not a geowhiten model"),
        ("predict m.gw -o out.csv", "either a TABLE"),
        ("whiten train.csv --target z -o out.xlsx", "must end in"),
        ("whiten train.csv --recipe train.csv -o out.csv", "not a recipe"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(cli, table, command, message):
    Path("m.gw").write_text("old")
    os.link("train.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(command, fails=True)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_leaves_the_old_output(cli, table, rng, stop):
    cli(f"{FIT} --learner kriging --neighbors 119")
    pd.DataFrame(rng.random((500_000, 2)), columns=["x", "y"]).to_parquet("new.parquet")
    Path("out.csv").write_text("old")
    command = [sys.executable, "-m", "geowhiten", "predict", "m.gw", "new.parquet", "-o", "out.csv"]
    heed = functools.partial(signal.signal, stop, signal.SIG_DFL)  # also when run under nohup
    with subprocess.Popen(command, preexec_fn=heed) as process:
        while not list(Path().glob(".geowhiten*/out.csv")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
    assert process.returncode == 128 + stop
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".geowhiten*"))


def test_a_name_that_the_console_cannot_show_does_not_end_a_fit(table):
    table.rename(columns={"rain": "löss"}).to_csv("train.csv", index=False)
    command = [sys.executable, "-m", "geowhiten", *FIT.split(), "--learner", "kriging"]
    plain = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"l\xf6ss" in subprocess.check_output([*command, "--features", "löss"], env=plain)


def test_help_loads_nothing_heavy():
    code = (
        "import sys, geowhiten.cli as cli; cli.run(['fit', '--help']);"
        "assert 'numpy' not in sys.modules"
    )
    assert "--target" in subprocess.check_output([sys.executable, "-c", code], text=True)
