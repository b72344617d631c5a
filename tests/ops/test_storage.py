"""Memory formats, storage, sharing with other libraries, and `out=`."""

import numpy as np
import pytest

import tinygrad_lite as lite

EXPRESSIONS = """
x.contiguous(memory_format=t.channels_last)
x.to(memory_format=t.channels_last).double()
x.to("cpu", t.float16, memory_format=t.channels_last).clone()
x[None].clone(memory_format=t.channels_last_3d)
x.to("meta", memory_format=t.channels_last).stride()
last.float(memory_format=t.contiguous_format)
[y.is_contiguous(memory_format=t.channels_last) for y in (x, last, x[0])]
last.dim_order()
t.zeros_like(x, memory_format=t.channels_last)
t.ones_like(last, memory_format=t.contiguous_format, layout=t.strided)
t.rand_like(x, memory_format=t.channels_last).stride()
t.empty(2, 3, 4, 5, memory_format=t.channels_last).stride()
t.empty_strided((2, 3), (1, 4)).stride()
x.itemsize, x.get_device(), x.is_complex(), x.is_nested, str(x.layout), x.real.conj() is x
x[1, 2].storage_offset(), x[1].detach().untyped_storage().nbytes(), x[1].storage().size()
x[1].expand(2, 3, 4, 5).data.untyped_storage().data_ptr() == x.data_ptr()
x[1].unfold(1, 2, 1).untyped_storage().data_ptr() == x.data_ptr()
t.zeros(300, 300)[2:].untyped_storage().nbytes(), t.zeros(300, 300)[2:].storage_offset()
t.from_numpy(np.arange(9)[3:])[1:].as_strided((2,), (2,), 0)
x[1].as_strided((3, 2), (1, 7))
x.bfloat16()[1].as_strided((3, 2), (1, 7), 2)
x.to("meta").as_strided((3, 2), (1, 7)).stride()
x[1].resize_(2, 2)
x[1, 2, 3].resize_(8)[:5]
t.zeros(1).set_(x.untyped_storage(), 3, (2, 2))
t.zeros(1).set_(x[1])
t.frombuffer(bytearray(range(12)), dtype=t.int16, count=3, offset=2)
t.asarray(bytearray(8)), t.asarray([1, 2]), t.asarray(np.ones(2), dtype=t.float32)
t.asarray(x).data_ptr() == x.data_ptr() != t.asarray(x, copy=True).data_ptr()
t.from_dlpack(t.utils.dlpack.to_dlpack(x[0])).add_(1), x
t.tensor_split(x, indices=(-1,), dim=1), t.tensor_split(x, sections=2)
t.add(x, 1, alpha=2, out=x), x
t.neg(x, out=t.empty(0))
t.mm(t.eye(2), t.ones(2, 3), out=t.empty(2, 3))
(y := t.ones(2, 2).half()), t.addmm(y, y + 1, y + 2, beta=2, out=y)
t.mul(x[0], x[1], out=x[1]), x
""".strip().splitlines()


@pytest.mark.filterwarnings("ignore:TypedStorage")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_as_pytorch(real_torch, expression):
    def described(value):
        if isinstance(value, tuple | list):
            return list(map(described, value))
        if not hasattr(value, "stride"):
            return value
        steps = [step for n, step in zip(value.shape, value.stride(), strict=True) if n > 1]
        return value.tolist(), str(value.dtype), steps

    def run(t):
        x = t.arange(120.0).reshape(2, 3, 4, 5)
        last = x.contiguous(memory_format=t.channels_last)
        return described(eval(expression, {"t": t, "x": x, "last": last, "np": np}))

    assert run(lite) == run(real_torch)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
@pytest.mark.parametrize("source", ["x", "x.t()", "x[1:]", "x[0].expand(2, 4)"])
def test_as_strided_gradient(real_torch, source, dtype):
    def gradient(t):
        x = t.arange(12.0, dtype=getattr(t, dtype)).reshape(3, 4).requires_grad_()
        y = eval(source, {"x": x}).as_strided((2, 3), (1, 1))
        (y * y).sum().backward()
        return x.grad.tolist()

    assert gradient(lite) == gradient(real_torch)


@pytest.mark.parametrize(
    ("size", "stride", "offset"),
    [((7,), (1,), 0), ((2,), (1,), 5), ((2,), (-1,), 3), ((2,), (1,), -1), ((2, 2), (1,), 0)],
)
def test_as_strided_stays_inside_its_storage(size, stride, offset):
    with pytest.raises(RuntimeError, match="stride"):
        lite.zeros(6).as_strided(size, stride, offset)


@pytest.mark.filterwarnings("ignore:compile")
def test_compiled_functions_see_new_storage():
    function = lite.compile(lambda x: (x * 2)[1:].as_strided((2,), (2,), 0) + 1)
    for value in range(5):
        assert function(lite.full((4,), float(value))).tolist() == [2 * value + 1] * 2


def test_dlpack_shares_memory_both_ways(real_torch):
    ours = lite.zeros(2, 3)
    lite.from_dlpack(real_torch.from_dlpack(ours.t()).add_(1)).add_(1)
    assert ours.tolist() == [[2] * 3] * 2
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(ours.requires_grad_())


def test_out_has_no_gradient():
    with pytest.raises(RuntimeError, match="out="):
        lite.exp(lite.ones(1, requires_grad=True), out=lite.ones(1))


@pytest.mark.filterwarnings("ignore:compile")
@pytest.mark.parametrize("wrap", [lambda function: function, lite.compile])
def test_post_accumulate_grad_hook(wrap):
    x, seen = lite.ones(1, requires_grad=True), []
    handle = x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.item()))
    lite.autograd.grad(x * 2, x)
    step = wrap(lambda: (x * 3).sum().backward())
    for _ in range(5):
        step()
    handle.remove()
    step()
    assert seen == [3, 6, 9, 12, 15]
