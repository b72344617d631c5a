"""Continue a text with DistilGPT-2, written out as a GPT-2 (Radford et al., 2019).

    python examples/gpt2.py "The meaning of life is" --tokens 40

The first run downloads about 350 MB of weights from Hugging Face. Apart from its imports, this
file is PyTorch code.
"""

import argparse
import json
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tinygrad_lite as torch
from tinygrad_lite import nn
from tinygrad_lite.nn import functional as F
from tinygrad_lite.serialization.safetensors import load_file

MODEL, REVISION = "distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa"


class Cache:
    """One layer's keys and values for the tokens so far, with room for `capacity` of them."""

    def __init__(self, capacity):
        self.capacity, self.length, self.slots = capacity, 0, None

    def extend(self, new):
        """Store keys and values of shape (2, batch, heads, tokens, depth), and return them all."""
        if self.slots is None:
            self.slots = new.new_empty((*new.shape[:3], self.capacity, new.shape[4]))
        end = self.length + new.shape[3]
        self.slots[:, :, :, self.length : end] = new
        self.length = end
        return self.slots[:, :, :, :end]


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x, cache):
        batch, length, _ = x.shape
        parts = self.c_attn(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        key, value = parts[1:] if cache is None else cache.extend(parts[1:])
        past, mask = key.shape[2] - length, None
        if past and length > 1:  # is_causal would line the new tokens up with the first keys
            mask = torch.ones(length, past + length, dtype=torch.bool).tril(past)
        attended = F.scaled_dot_product_attention(parts[0], key, value, mask, is_causal=not past)
        return self.c_proj(attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.c_fc = nn.Linear(width, 4 * width)
        self.c_proj = nn.Linear(4 * width, width)

    def forward(self, x):
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, width, heads, eps):
        super().__init__()
        self.ln_1, self.attn = nn.LayerNorm(width, eps), Attention(width, heads)
        self.ln_2, self.mlp = nn.LayerNorm(width, eps), FeedForward(width)

    def forward(self, x, cache):
        x = x + self.attn(self.ln_1(x), cache)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Module):
    """The parts have the names that they have in the checkpoint."""

    def __init__(self, config):
        super().__init__()
        width, heads, eps = config["n_embd"], config["n_head"], config["layer_norm_epsilon"]
        self.context, self.end_of_text = config["n_positions"], config["eos_token_id"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(self.context, width)
        self.h = nn.ModuleList([Block(width, heads, eps) for _ in range(config["n_layer"])])
        self.ln_f = nn.LayerNorm(width, eps)

    def forward(self, tokens, caches=None, last_only=False):
        """Return logits for the token after each of `tokens`, which follow those in `caches`."""
        past = caches[0].length if caches else 0
        x = self.wte(tokens) + self.wpe(torch.arange(past, past + tokens.shape[1]))
        for block, cache in zip(self.h, caches or [None] * len(self.h), strict=True):
            x = block(x, cache)
        return F.linear(self.ln_f(x[:, -1:] if last_only else x), self.wte.weight)


def download(name):
    return hf_hub_download(MODEL, name, revision=REVISION)


def load():
    """Return the pretrained model and its tokenizer."""
    model = GPT2(json.loads(Path(download("config.json")).read_text()))
    stored, weights = load_file(download("model.safetensors")), {}
    for name in model.state_dict():
        tensor = stored[f"transformer.{name}"]
        # The checkpoint holds the blocks' matrices as (in, out), and nn.Linear as (out, in).
        weights[name] = tensor.t() if name.startswith("h.") else tensor
    model.load_state_dict(weights)
    return model.eval(), Tokenizer.from_file(download("tokenizer.json"))


@torch.no_grad()
def generate(model, prompt, count, temperature=0.8, top_k=40):
    """Yield up to `count` tokens after `prompt`. A temperature of 0 always takes the likeliest."""
    caches = [Cache(len(prompt) + count) for _ in model.h]
    unread = prompt
    for _ in range(count):
        logits = model(torch.tensor([unread]), caches, last_only=True)[0, 0]
        if temperature:
            best, candidates = logits.topk(top_k)
            token = candidates[torch.multinomial((best / temperature).softmax(0), 1)].item()
        else:
            token = logits.argmax().item()
        if token == model.end_of_text:
            return
        yield token
        unread = [token]


def main():
    parser = argparse.ArgumentParser(description="Continue a text with DistilGPT-2.")
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--tokens", type=int, default=40, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (options.tokens >= 0 and options.temperature >= 0):
        parser.error("--tokens and --temperature must be at least 0")

    model, tokenizer = load()
    prompt = tokenizer.encode(options.prompt).ids or [model.end_of_text]
    if len(prompt) + options.tokens > model.context:
        parser.error(
            f"the model reads at most {model.context} tokens, "
            f"got a prompt of {len(prompt)} and {options.tokens} to generate"
        )
    torch.manual_seed(options.seed)
    print(options.prompt, end="", flush=True)
    stream = DecodeStream()  # holds back a token that ends in mid-character
    for token in generate(model, prompt, options.tokens, options.temperature):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
