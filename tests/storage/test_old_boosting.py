"""The expected values were written by release 0.1.0, in 1-older under scikit-learn 1.7.2."""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from geowhiten._storage.old_boosting import read_old_boosting

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture(autouse=True)
def without_skops(monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)


def opened(folder):
    """The fields of the saved model's one member, its learner, and the expected table."""
    with zipfile.ZipFile(SAVED / folder / "boosting.gw") as archive:
        header, learners = json.loads(archive.read("model.json")), archive.read("learners.skops")
    member = header["model"]["state"]["_members"]["dict"][0][1]["fields"]
    state = member["learners"][0]["state"]
    encoders = {position: node["learner"] for position, node in state["encoders_"]["dict"]}
    forest, codes = read_old_boosting(learners, state["model_"]["learner"], encoders)
    return member, forest, codes, pd.read_csv(SAVED / folder / "expected.csv")


def test_trees_on_numbers_predict_what_the_release_did():
    member, forest, codes, table = opened("1")
    # This model found no spatial signal, so whitening only centres.
    white = np.c_[table.a - table.a.mean(), np.ones(len(table))]
    assert codes == {}
    assert_allclose(member["level"] + forest.predict(white, 1)[:, 0], table.boosting_0)


def test_trees_on_text_gaps_and_dates_predict_what_the_release_did():
    _, forest, codes, table = opened("1-older")
    days = (pd.to_datetime(table.day) - pd.Timestamp(0)).dt.days
    soil, farm = table.soil.fillna("nan").map(codes[1]), table.farm.map(codes[3])
    features = np.c_[table.depth, soil, days, farm, np.ones(len(table))]
    assert len(codes[3]) > len(set(codes[3].values())) == 250
    assert np.isnan(features[:, :4]).any(axis=0).all()
    assert set(forest.features) >= {0, 1, 2, 3}
    assert_allclose(forest.predict(features, 1)[:, 0], table.learner, rtol=1e-12, atol=1e-14)
