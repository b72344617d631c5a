import importlib.util
from pathlib import Path

import pytest

from tests.ecosystem.support import case_names, check_case

CASES = Path(__file__).with_name("hugging_face_cases.py")


@pytest.mark.slow
@pytest.mark.usefixtures("real_torch")
def test_cases_agree_with_pytorch(subtests):
    """One test, so that one worker pays for the imports."""
    if not all(map(importlib.util.find_spec, ["peft", "sentence_transformers"])):
        pytest.skip("the ecosystem extra is not installed")
    for name in case_names(CASES):
        with subtests.test(name):
            check_case(CASES, name)
