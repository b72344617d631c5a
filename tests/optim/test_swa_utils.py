import pytest

import tinygrad_lite as tl
from tests.support import assert_same


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("kind", [None, "ema_avg_fn", "ema_multi_avg_fn", "swa_avg_fn"])
def test_averages_match_pytorch(torch, kind, use_buffers):
    def outcome(library):
        library.manual_seed(0)
        nn, swa = library.nn, library.optim.swa_utils
        model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
        options = {kind[4:]: getattr(swa, f"get_{kind}")()} if kind else {}
        average = swa.AveragedModel(model, use_buffers=use_buffers, **options).eval()
        for _ in range(3):
            model[0].reset_parameters()
            model(library.rand(4, 3))
            average.update_parameters(model)
        before = [(name, x.clone()) for name, x in average.state_dict().items()]
        swa.update_bn([(library.rand(4, 3), None), library.rand(5, 3)], average)
        return before, average(library.rand(2, 3)), average.module[1].momentum, average.training

    assert_same(outcome(tl), outcome(torch))


def test_another_model_is_refused():
    average = tl.optim.swa_utils.AveragedModel(tl.nn.Linear(2, 2))
    with pytest.raises(ValueError, match="shapes"):
        average.update_parameters(tl.nn.Linear(1, 2))
    assert average.n_averaged == 0
