import copy

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.nn.utils import rnn

LENGTHS = st.lists(st.integers(0, 4), min_size=1, max_size=5)
TRAILING = st.sampled_from([(), (2,), (2, 3)])


def sequences(lengths, trailing, dtype="float64"):
    random = np.random.default_rng(0)
    return [random.normal(0, 9, (length, *trailing)).astype(dtype) for length in lengths]


@given(LENGTHS, TRAILING, st.booleans(), st.sampled_from(["left", "right"]), st.booleans())
def test_pad_sequence(torch, lengths, trailing, batch_first, side, tokens):
    def call(library, *parts):
        return library.nn.utils.rnn.pad_sequence(parts, batch_first, -1.0, side)

    check_parity(torch, call, *sequences(lengths, trailing, "int64" if tokens else "float32"))


@given(LENGTHS, TRAILING, st.booleans(), st.booleans(), st.sampled_from([None, 2, 6]))
def test_packing_and_padding_again(torch, lengths, trailing, batch_first, is_sorted, total):
    def call(library, x):
        tools = library.nn.utils.rnn
        packed = tools.pack_padded_sequence(x, library.tensor(lengths), batch_first, is_sorted)
        return *packed, *tools.pad_packed_sequence(packed, not batch_first, 7.0, total)

    shape = (len(lengths), 5) if batch_first else (5, len(lengths))
    check_parity(torch, call, np.random.default_rng(0).normal(size=shape + trailing))


@given(LENGTHS, TRAILING, st.booleans())
def test_pack_sequence_and_back(torch, lengths, trailing, is_sorted):
    def call(library, *parts):
        packed = library.nn.utils.rnn.pack_sequence(parts, is_sorted)
        return *packed, *library.nn.utils.rnn.unpack_sequence(packed)

    check_parity(torch, call, *sequences([length + 1 for length in lengths], trailing), order=2)


def test_a_packed_sequence_converts_and_copies():
    packed = rnn.pack_sequence([tl.ones(1), tl.zeros(2)], enforce_sorted=False)
    assert packed.to("cpu") is packed.cpu() is packed.float() is packed
    converted = copy.deepcopy(packed.double())
    assert (converted.data.dtype, packed.long().data.dtype) == (tl.float64, tl.int64)
    assert [field.tolist() for field in converted] == [[0, 1, 0], [2, 1], [1, 0], [1, 0]]


@pytest.mark.parametrize("lengths", [[4, 1], [2], [2, 1, 1], [], [2, 0], [1, 2]])
def test_lengths_must_fit_the_input(lengths):
    with pytest.raises(RuntimeError, match=r"lengths|does not hold"):
        rnn.pack_padded_sequence(tl.zeros(3, 2, 1), lengths)


@pytest.mark.parametrize("sizes", [[1, 2], [2, 2], [2], [4, -1]])
def test_a_layer_checks_batch_sizes_made_by_hand(sizes):
    with pytest.raises(RuntimeError, match="batch_sizes"):
        tl.nn.GRU(2, 3)(rnn.PackedSequence(tl.zeros(3, 2), tl.tensor(sizes)))


@pytest.mark.parametrize("parts", [[], [tl.zeros(2, 1), tl.zeros(2, 3)], [tl.zeros(())]])
def test_sequences_must_differ_only_in_length(parts):
    with pytest.raises(RuntimeError, match="differ only in length"):
        rnn.pad_sequence(parts)
