"""Maximum likelihood.

From the bottom up: trend, survey, parameters, likelihood, scoring, search, choice, result, fit.
"""
