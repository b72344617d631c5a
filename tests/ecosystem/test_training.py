import importlib.util
from pathlib import Path

import pytest

from tests.ecosystem.support import case_names, check_case

CASES = Path(__file__).with_name("training_cases.py")


@pytest.mark.slow
@pytest.mark.usefixtures("real_torch")
@pytest.mark.parametrize("library", case_names(CASES))
def test_a_library_agrees_with_pytorch(library):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    check_case(CASES, library)
