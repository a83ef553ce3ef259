"""From a fitted field to predictive distributions and maps."""
