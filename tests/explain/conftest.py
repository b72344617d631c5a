import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def earlier_objects_frozen():
    """Spare each call a search through all that the other tests have left behind."""
    gc.freeze()
    yield
    gc.unfreeze()
