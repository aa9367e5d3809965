"""The garbage collector's settings for a service that has finished starting."""

import gc

_OBJECTS_A_COLLECTION = 50_000
"""More than a burst of tasks, or the loading of most files, keeps alive at once."""


def collect_seldom() -> None:
    """By default it would walk all the libraries again and again, and stop the service each time."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
