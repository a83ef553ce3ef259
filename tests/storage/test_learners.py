import functools
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn import ensemble, linear_model, neighbors, neural_network
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from geowhiten._storage.learners import LoadError, dumps, libraries, loads

X = np.c_[np.random.default_rng(0).random((150, 2)), np.arange(150) % 4]
Y = X[:, 0] + X[:, 1] + (X[:, 2] == 2)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "soil": [f"soil {code}" for code in X[:, 2]]})
OLDER = {"scikit-learn": "1.0.2", "skops": skops.__version__}


def reopened(learner, versions=None, trusted=()):
    return loads(skops.io.dumps([learner]), versions or libraries([learner]), trusted)[0]


def prepared(learner):
    encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False)
    columns = [("text", encoder, ["soil"]), ("numbers", "passthrough", ["a", "b"])]
    return make_pipeline(ColumnTransformer(columns), SimpleImputer(), StandardScaler(), learner)


def histograms():
    return ensemble.HistGradientBoostingRegressor(max_iter=2, categorical_features=[2]).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "learner",
    [
        prepared(ensemble.RandomForestRegressor(3)),
        prepared(ensemble.RandomForestClassifier(3)),
        prepared(ensemble.GradientBoostingRegressor(n_estimators=3)),
        prepared(ensemble.BaggingRegressor(n_estimators=3, max_features=2)),
        prepared(neighbors.KNeighborsRegressor()),
        prepared(neighbors.KNeighborsClassifier()),
        prepared(linear_model.LinearRegression()),
        prepared(linear_model.LogisticRegression()),
        prepared(TransformedTargetRegressor(neural_network.MLPRegressor(max_iter=3))),
        prepared(neural_network.MLPClassifier(4, max_iter=3, early_stopping=True)),
        prepared(ensemble.HistGradientBoostingRegressor(max_iter=3)),
        ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=["soil"]),
        ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=["soil"]),
    ],
    ids=lambda learner: type(learner[-1] if hasattr(learner, "steps") else learner).__name__,
)
def test_the_usual_learners_open_without_trust_under_any_version_that_they_work_with(learner):
    for labels in (Y > 1, np.digitize(Y, [1, 1.5])):
        learner.fit(TABLE, labels.astype(int))
        (loaded,) = loads(dumps([learner]), OLDER, ())
        assert_array_equal(loaded.predict(TABLE), learner.predict(TABLE))


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 0), ("right_child", 10**9), ("feature", 3), ("feature", -1)]
)
def test_a_damaged_tree_is_refused_whatever_holds_its_estimator(field, value):
    estimator = DecisionTreeRegressor(max_depth=2).fit(X, Y)
    state = estimator.tree_.__getstate__()
    state["nodes"][field][0] = value  # a view of the tree's own
    for holder in (estimator, functools.partial(np.add, estimator), np.array([{"a": estimator}])):
        with pytest.raises(ValueError, match="points outside itself"):
            reopened(holder)


@pytest.mark.parametrize(
    ("field", "value"),
    [("left", 10**9), ("right", 0), ("feature_idx", 3), ("bitset_idx", 99), ("is_categorical", 1)],
)
def test_a_damaged_tree_of_histogram_boosting_is_refused(field, value):
    learner = histograms()
    learner._predictors[0][0].nodes[field] = value
    with pytest.raises(ValueError, match="points outside itself"):
        reopened(learner)


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeRegressor(max_depth=2),
        ensemble.GradientBoostingRegressor(n_estimators=2),
        ensemble.HistGradientBoostingRegressor(max_iter=2),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_trees_are_refused_where_nothing_would_check_the_width_of_a_table(learner):
    del learner.fit(X, Y).n_features_in_
    with pytest.raises(ValueError, match="points outside itself"):
        reopened(learner)


def test_a_tree_outside_its_estimator_needs_trust():
    estimator = DecisionTreeRegressor(max_depth=2).fit(X, Y)
    for tree in (estimator.tree_, histograms()._predictors[0][0], neighbors.KDTree(X)):
        holder = [estimator, FunctionTransformer(functools.partial(np.add, tree)), estimator]
        with pytest.raises(LoadError, match=rf"trusted=\[.*{type(tree).__name__}'\]"):
            reopened(holder)
        assert type(reopened(holder, trusted=[type(tree)])[1].func.args[0]) is type(tree)


@pytest.mark.parametrize(
    "kind", [neighbors.KNeighborsRegressor, neighbors.RadiusNeighborsRegressor]
)
def test_a_search_tree_is_built_again(kind):
    learner = kind(algorithm="kd_tree").fit(X, Y)
    expected = learner.predict(X)
    learner._tree.get_arrays()[1][:] = 10**9
    assert_array_equal(reopened(learner).predict(X), expected)


def test_a_learner_that_loads_but_cannot_predict_says_what_to_install():
    learner = prepared(linear_model.LinearRegression()).fit(TABLE, Y)
    del learner[2].scale_  # as if the older version had called it something else
    with pytest.raises(LoadError, match=r"scale_.*pip install scikit-learn==1\.0\.2$"):
        reopened(learner, OLDER)


def test_a_library_that_is_absent_is_named_before_its_types_are_trusted():
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(dumps([linear_model.Ridge()]))) as archive,
        zipfile.ZipFile(buffer, "w") as changed,
    ):
        schema = archive.read("schema.json")
        changed.writestr("schema.json", schema.replace(b"sklearn.linear_model", b"absent_learner"))
    for trusted in ([], ["absent_learner._ridge.Ridge"]):
        with pytest.raises(LoadError, match=r"absent-learner none.*pip install absent-learner==2"):
            loads(buffer.getvalue(), {"absent-learner": "2"}, trusted)


def test_the_libraries_of_every_part_are_recorded():
    holder = FunctionTransformer(functools.partial(np.add, pd.Series([1.0])))
    assert {"pandas", "scikit-learn", "skops"} <= set(libraries([holder]))
    assert set(libraries([histograms()])) == {"numpy", "scikit-learn", "skops"}
