from pathlib import Path

import pytest

from tests.ecosystem.support import case_names, check_case

CASES = Path(__file__).with_name("training_cases.py")


@pytest.mark.slow
@pytest.mark.usefixtures("real_torch")
def test_cases_agree_with_pytorch(subtests):
    for name in case_names(CASES):
        with subtests.test(name):
            check_case(CASES, name)
