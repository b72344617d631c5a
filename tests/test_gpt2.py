import types

import pytest

import tinygrad_lite as tl
from tests.support import ROOT
from tinygrad_lite.testing import assert_close

pytestmark = pytest.mark.slow  # the weights are a download of 350 MB

SOURCE = (ROOT / "examples" / "gpt2.py").read_text()
TEXT = "The quick brown fox jumps over the lazy dog, and then it runs back into the forest."


def imported(source):
    module = types.ModuleType("gpt2")
    exec(source, vars(module))
    return module


@pytest.fixture(scope="module")
def gpt2():
    errors = pytest.importorskip("huggingface_hub.errors")
    pytest.importorskip("safetensors")
    pytest.importorskip("tokenizers")
    example = imported(SOURCE)
    try:
        loaded = example.load()
    except errors.LocalEntryNotFoundError:
        pytest.skip("the weights are not cached, and Hugging Face cannot be reached")
    example.load = lambda: loaded
    return example


def test_logits_match_the_same_code_under_pytorch(gpt2, real_torch):
    source = SOURCE.replace("tinygrad_lite.serialization.safetensors", "safetensors.torch")
    theirs, _ = imported(source.replace("tinygrad_lite", "torch")).load()
    ours, tokenizer = gpt2.load()
    tokens = [tokenizer.encode(TEXT).ids]
    with real_torch.no_grad(), tl.no_grad():
        got, want = ours(tl.tensor(tokens)), theirs(real_torch.tensor(tokens))
    assert_close(got.numpy(), want.numpy(), rtol=0, atol=1e-3)


def test_the_cache_changes_no_logits(gpt2):
    model, tokenizer = gpt2.load()
    tokens = tl.tensor([tokenizer.encode(TEXT).ids[:12]])
    caches = [gpt2.Cache(12) for _ in model.h]
    with tl.no_grad():
        pieces = [model(piece, caches) for piece in tokens.split([5, 1, 4, 1, 1], 1)]
        assert_close(tl.cat(pieces, 1), model(tokens), rtol=0, atol=1e-3)


def run(gpt2, monkeypatch, capsys, *arguments):
    monkeypatch.setattr("sys.argv", ["gpt2.py", *arguments])
    gpt2.main()
    return capsys.readouterr().out


def test_generates_sensible_text(gpt2, monkeypatch, capsys):
    days = "Monday, Tuesday, Wednesday,"
    printed = run(gpt2, monkeypatch, capsys, days, "--tokens=5", "--temperature=0")
    assert printed == f"{days} Thursday, Friday, Saturday\n"


def test_the_seed_decides_the_sample(gpt2, monkeypatch, capsys):
    texts = [run(gpt2, monkeypatch, capsys, "--tokens=8", f"--seed={seed}") for seed in (0, 0, 1)]
    assert texts[0] == texts[1] != texts[2]


def test_refuses_more_tokens_than_the_model_can_read(gpt2, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        run(gpt2, monkeypatch, capsys, "--tokens=1024")
    assert "at most 1024 tokens" in capsys.readouterr().err
