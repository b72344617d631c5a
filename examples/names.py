"""Invent names with a character-level MLP, which guesses each letter from the three before it.

The model follows Bengio et al., "A Neural Probabilistic Language Model" (2003). It learns from
the words in the names of Unicode's symbols, such as "umbrella", which Python's `unicodedata` holds.
"""

import re
import string
import unicodedata

import tinygrad_lite as torch
from tinygrad_lite import nn
from tinygrad_lite.nn import functional as F
from tinygrad_lite.utils.data import DataLoader, TensorDataset, random_split

ALPHABET = "." + string.ascii_lowercase  # the dot marks both ends of a word
CONTEXT = 3
EPOCHS = 15


class NextLetter(nn.Module):
    def __init__(self, width=12, hidden=96):
        super().__init__()
        self.embeddings = nn.Embedding(len(ALPHABET), width)
        self.layers = nn.Sequential(
            nn.Linear(CONTEXT * width, hidden), nn.Tanh(), nn.Linear(hidden, len(ALPHABET))
        )

    def forward(self, contexts):
        return self.layers(self.embeddings(contexts).flatten(1))


def load_words():
    symbols = (char for char in map(chr, range(0x1FB00)) if unicodedata.category(char) == "So")
    names = " ".join(unicodedata.name(symbol) for symbol in symbols)
    return sorted(set(re.findall(r"[a-z]{4,}", names.lower())))


def make_dataset(words):
    """Pair each letter, and each end of a word, with what comes before it."""
    windows = []
    for word in words:
        codes = [0] * CONTEXT + [ALPHABET.index(letter) for letter in word] + [0]
        windows += [codes[start : start + CONTEXT + 1] for start in range(len(word) + 1)]
    table = torch.tensor(windows)
    return TensorDataset(table[:, :-1], table[:, -1])


@torch.no_grad()
def invent(model):
    codes = [0] * CONTEXT
    while True:
        probabilities = model(torch.tensor([codes[-CONTEXT:]])).softmax(dim=1)
        codes.append(int(torch.multinomial(probabilities, 1)))
        if codes[-1] == 0:
            return "".join(ALPHABET[code] for code in codes[CONTEXT:-1])


def main():
    torch.manual_seed(0)
    train, held_out = map(make_dataset, random_split(load_words(), [0.9, 0.1]))
    model = NextLetter()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3, weight_decay=0.1)
    loader = DataLoader(train, batch_size=128, shuffle=True)

    for _ in range(EPOCHS):
        for contexts, letters in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(contexts), letters).backward()
            optimizer.step()

    contexts, letters = held_out.tensors
    frequencies = F.one_hot(train.tensors[1], len(ALPHABET)).float().mean(dim=0)
    print(f"loss from letter frequencies alone: {-frequencies[letters].log().mean():.3f}")
    print(f"held-out loss: {F.cross_entropy(model(contexts), letters):.3f}")
    print("invented:", *(invent(model) for _ in range(12)))


if __name__ == "__main__":
    main()
