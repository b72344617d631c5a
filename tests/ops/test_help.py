"""The most used functions and methods say what they compute, with shapes and an example."""

import doctest
import inspect
import operator

import pytest

import tinygrad_lite as tl

# By their calls in transformers, timm, torchvision and tutorials. Left out are the in-place
# forms of other functions.
MOST_USED = """
    Tensor.to Tensor.view transpose reshape unsqueeze cat arange Tensor.contiguous sum permute
    Tensor.expand zeros matmul split tensor flatten softmax squeeze Tensor.normal_ ones
    mean norm stack sqrt clone empty clamp repeat_interleave no_grad where
    sin cos Tensor.repeat add exp log pow zeros_like max numel
    masked_fill sigmoid full rsqrt all cumsum rand gather relu detach
    topk argmax randn Tensor.uniform_ chunk einsum Tensor.type_as linspace masked_scatter unbind
    Tensor.new_zeros Tensor.type div nonzero any sub prod tanh ceil ones_like
    floor Tensor.expand_as abs min bmm tensor_split meshgrid flip t gt
    randint as_tensor mul sort log2 is_floating_point full_like ne from_numpy inference_mode
    Tensor.unfold manual_seed load tile scatter tril index_select save eq
    Tensor.size Tensor.dim Tensor.item Tensor.tolist Tensor.numpy Tensor.float Tensor.long
    Tensor.backward Tensor.requires_grad_ Tensor.copy_ Tensor.zero_
"""
FOR_LEARNERS = "autograd.grad log_softmax logsumexp multinomial triu"
NAMES = [*MOST_USED.split(), *FOR_LEARNERS.split()]
WITHOUT_SHAPES = {"inference_mode", "load", "manual_seed", "no_grad", "save"}
OWN_SIGNATURE = {"split", "where"}  # as methods


def _help(name):
    return inspect.getdoc(operator.attrgetter(name)(tl))


def test_there_are_a_hundred():
    assert len(set(NAMES)) == len(NAMES) >= 100


@pytest.mark.parametrize("name", NAMES)
def test_help_has_a_summary_shapes_and_an_example_that_calls_the_function(
    name, monkeypatch, tmp_path
):
    text = _help(name)
    assert text.splitlines()[0].endswith(".")
    assert text.count("\nShapes: ") == (name not in WITHOUT_SHAPES)

    example = doctest.DocTestParser().get_doctest(text, {"torch": tl, "nn": tl.nn}, name, None, 0)
    assert 1 <= len(example.examples) <= 3
    assert example.examples[-1].want
    assert any(f".{name.split('.')[-1]}(" in line.source for line in example.examples)
    monkeypatch.chdir(tmp_path)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome == (0, len(example.examples)), "".join(report)


@pytest.mark.parametrize("name", sorted({*NAMES} & {*dir(tl.Tensor)} - OWN_SIGNATURE))
def test_a_method_shows_the_same_text(name):
    assert _help(f"Tensor.{name}") == _help(name)
