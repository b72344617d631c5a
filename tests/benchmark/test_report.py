import pytest

from tinygrad_lite.benchmark import report
from tinygrad_lite.benchmark.runner import Result

TEXT = "my_loss|<b>$\\nothing$\n_x_"
SECONDS = {"fused": 1e-6, "torch": 3e-6}
RESULT = Result(TEXT, "2×3", SECONDS, ["torch"], "fused", {"fused": [0, 1e-7]}, {"jax.jit": TEXT})


def test_users_text_stays_text_in_the_table():
    table = report.table([RESULT])
    assert table.count(r"my_loss\|\<b\>\$\\nothing\$ \_x\_") == 2
    assert "| 2×3 |   1.0 |   3.0 |    3.00x |" in table
    assert "0.0e+00 / 1.0e-07" in table


@pytest.mark.parametrize("draw", [report.draw_sizes, report.draw_speedups])
def test_users_text_is_not_typeset_in_the_chart(tmp_path, draw):
    report.publish([RESULT], tmp_path, draw)  # as mathematics, it would raise
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
