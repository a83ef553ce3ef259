"""Covariance functions, and their unknowns."""
