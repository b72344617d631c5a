import pickle

import pytest

import tinygrad_lite as lite

CALLS = """
t.cat([x, x], 1, out=a)
t.stack([x, x], out=a)
t.matmul(x, x, out=a)
t.sum(x, 0, out=a.double())
t.mean(x, dim=1, out=x.clone()[0])
t.max(x, 1, out=(a, i))
t.topk(x, 1, out=(a, i))
t.sort(x, out=(a, i))
t.zeros(2, 3, out=i)
t.arange(3, out=a)
t.where(x > 1, x, -x, out=a)
t.index_select(x, 0, t.tensor([1]), out=a)
t.linalg.vector_norm(x, 1, out=a)
""".strip().splitlines()


@pytest.mark.parametrize("call", CALLS)
def test_out_is_filled_as_in_pytorch(real_torch, call):
    def run(t):
        given = {"x": t.tensor([[3.0, 1], [0, 2]]), "a": t.empty(0), "i": t.empty(0).long()}
        result = eval(call, {"t": t, **given})
        results = result if isinstance(result, tuple) else [result]
        return [(y.tolist(), str(y.dtype)) for y in (*results, *given.values())]

    assert run(lite) == run(real_torch)


def test_several_results_need_several_tensors():
    with pytest.raises(TypeError, match="tuple of 2"):
        lite.sort(lite.ones(2), out=lite.empty(2))


def test_the_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(lite.stack)) is lite.stack


def test_a_refused_out_stays_as_it_was():
    out = lite.empty(0, dtype=lite.bool)
    with pytest.raises(RuntimeError, match="can't be cast"):
        lite.cat([lite.arange(2)], out=out)
    assert out.shape == (0,)
    with pytest.raises(RuntimeError, match="but out has"):
        lite.zeros(2, dtype=lite.int64, out=lite.empty(2))


@pytest.mark.parametrize("indices", [lite.empty(5).long(), lite.empty(0).bool(), None])
def test_no_out_is_written_if_another_is_refused(indices):
    values = lite.zeros(2)
    with pytest.raises((RuntimeError, TypeError)):
        lite.sort(lite.ones(2), out=(values, indices))
    assert values.tolist() == [0, 0]
