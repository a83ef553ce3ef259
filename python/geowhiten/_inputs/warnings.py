"""The one class of warning that predictions give."""


class ExtrapolationWarning(UserWarning):
    """Some rows lie far outside the training data: on the map, in a feature, or in their class."""
