"""The learners of the two studies, with settings that were fixed before any run."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Bart(RegressorMixin, BaseEstimator):
    """stochtree's BART: 50 trees, grown from the root and then sampled."""

    def fit(self, X, y):
        from stochtree import BARTModel

        self.model_ = BARTModel()
        self.model_.sample(
            X_train=np.asarray(X),
            y_train=np.asarray(y),
            num_gfr=5,
            num_mcmc=40,
            general_params={"random_seed": 0},
            mean_forest_params={"num_trees": 50},
        )
        return self

    def predict(self, X):
        return self.model_.predict(np.asarray(X), type="mean", terms="y_hat")


def make_learners(rows):
    large = rows > 5_000
    perceptron = MLPRegressor(
        hidden_layer_sizes=(32,),
        learning_rate_init=0.01,
        alpha=1e-4 if large else 1.0,
        early_stopping=True,
        max_iter=1_000,
        random_state=0,
    )
    forest = RandomForestRegressor(
        50 if large else 100,
        min_samples_leaf=5,
        max_features=0.5,
        max_samples=0.3 if large else None,
        n_jobs=-1 if large else None,
        random_state=0,
    )
    return {
        "Linear": LinearRegression(),
        "BART": Bart(),
        "Perceptron": TransformedTargetRegressor(
            make_pipeline(StandardScaler(), perceptron), transformer=StandardScaler()
        ),
        "Boosting": HistGradientBoostingRegressor(random_state=0),
        "Random forest": forest,
        "Nearest neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor(15)),
    }
