"""Pretrained models through Hugging Face's transformers. The first run downloads 700 MB."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tinygrad_lite.benchmark.case import OURS, Case, Work, on_both

MINILM, GPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The river rose through the night and by morning the lower fields were under water"
WORDS = TEXT.split()
NEW_TOKENS = 32


def _load(library: ModuleType, kind: str, name: str) -> tuple[Any, Any]:
    if library.__name__ == OURS:
        importlib.import_module("tinygrad_lite.compat.aliases").install()
    sys.modules.setdefault("torchvision", None)  # it may be built for another PyTorch
    import transformers

    transformers.logging.disable_progress_bar()
    model = getattr(transformers, kind).from_pretrained(name)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _embed(count: int, repeats: int, library: ModuleType) -> Work:
    model, tokenizer = _load(library, "AutoModel", MINILM)
    texts = [" ".join((WORDS * repeats)[n % 8 :]) for n in range(count)]
    batch = tokenizer(texts, padding=True, return_tensors="pt")

    @library.no_grad()
    def work() -> list[Any]:
        mask = batch["attention_mask"].unsqueeze(-1)
        return [(model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)]

    return work


def _generate(name: str, beams: int, library: ModuleType) -> Work:
    model, tokenizer = _load(library, "AutoModelForCausalLM", name)
    prompt = tokenizer(TEXT, return_tensors="pt")
    options = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS, "num_beams": beams}
    options |= {"return_dict_in_generate": True, "output_logits": True}

    def work() -> list[Any]:
        result = model.generate(**prompt, **options, pad_token_id=tokenizer.eos_token_id)
        # bfloat16 rounds close logits to ties, after which two right texts may part.
        return [result.logits[-1 if model.dtype == library.float32 else 0]]

    return work


def cases() -> Iterator[Case]:
    """Yield embeddings of padded batches, and generation with a cache."""
    for count, repeats in ((1, 1), (32, 2), (8, 8)):
        name = f"{count} of up to {repeats * len(WORDS)} words"
        yield Case("MiniLM embeddings", name, on_both(_embed, count, repeats))
    for name, model, beams, tolerance in (
        ("DistilGPT-2, greedy", GPT2, 1, 1e-4),
        ("DistilGPT-2, 4 beams", GPT2, 4, 1e-4),
        ("SmolLM2 135M in bfloat16, greedy", SMOLLM, 1, 2**-4),
    ):
        contenders = on_both(_generate, model, beams)
        yield Case(f"generating {NEW_TOKENS} tokens", name, contenders, tolerance=tolerance)
