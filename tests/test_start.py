"""Parts that load on first use."""

import pytest

from tests.support import ROOT, run_python

LAZY = ("compiler", "distributions", "serialization", "utils")


@pytest.mark.parametrize("name", ["tinygrad_lite", "torch"])
def test_they_wait_but_are_listed_and_exported(name):
    code = f"""
        import sys, {name} as torch
        listed = set(dir(torch)) >= {{"compile", "load", "save", *{LAZY}}}
        print([x for x in {LAZY} if f"tinygrad_lite.{{x}}" in sys.modules], listed)
        from {name} import *
        print(load is torch.load, compile is torch.compile, utils.data.DataLoader.__name__)
    """
    assert run_python(code, PYTHONPATH=str(ROOT / "as_torch")) == "[] True\nTrue True DataLoader"


@pytest.mark.parametrize("name", ["tinygrad_lite", "torch"])
def test_the_first_use_may_be_in_a_compiled_function(name):
    code = f"""
        import {name} as torch
        @torch.compile(fullgraph=True)
        def density(x):
            return torch.distributions.Normal(x, 1.0, validate_args=False).log_prob(x)
        print([round(density(torch.ones(1)).item(), 3) for _ in range(4)])
    """
    assert run_python(code, PYTHONPATH=str(ROOT / "as_torch")) == str([-0.919] * 4)
