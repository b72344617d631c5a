"""Training steps and models as tutorials and repositories write them, whatever the compiler can do.

Each case is given `compile`, and returns a model and a function of a batch and its number.
"""

import argparse
import collections
import copy
import dataclasses
import math
import types

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import nn, optim

STEPS, USES = {}, {}


def mlp(*middle):
    return nn.Sequential(nn.Linear(8, 6), *middle, nn.ReLU(), nn.Linear(6, 3))


def cnn():
    layers = (
        nn.Conv2d(2, 3, 3, padding=1),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
    )
    return nn.Sequential(nn.Unflatten(1, (2, 2, 2)), *layers, nn.Dropout(0.2), nn.Linear(3, 3))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.Linear(2, 3)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        x = x.view(-1, 2, 2, 2)
        out = self.norm(self.conv(x))
        out += x
        return self.head(torch.flatten(F.adaptive_avg_pool2d(self.relu(out), 1), 1))


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(8, 4), nn.Linear(2, 8)

    def forward(self, x):
        mu, logvar = self.encode(x).chunk(2, dim=1)
        return self.decode(mu + torch.randn_like(mu) * torch.exp(0.5 * logvar)), mu, logvar


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.rnn, self.head = kind(4, 5, batch_first=True), nn.Linear(5, 3)

    def forward(self, x):
        out, _ = self.rnn(x.view(-1, 2, 4))
        return self.head(out[:, -1])


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.head = (
            nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
            nn.Linear(4, 3),
        )

    def forward(self, x):
        return self.head(self.layer(x.view(-1, 2, 4)).mean(1))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.config = types.SimpleNamespace(block_size=8, dropout=0.1)
        self.tokens, self.places, self.norm = (
            nn.Embedding(3, 4),
            nn.Embedding(8, 4),
            nn.LayerNorm(4),
        )
        self.qkv, self.drop, self.head = (
            nn.Linear(4, 12),
            nn.Dropout(0.1),
            nn.Linear(4, 3, bias=False),
        )
        self.head.weight = self.tokens.weight
        self.register_buffer("mask", torch.tril(torch.ones(8, 8)))

    def forward(self, idx, targets=None):
        _, t = idx.size()
        assert t <= self.config.block_size, f"cannot forward a sequence of length {t}"
        x = self.drop(
            self.tokens(idx) + self.places(torch.arange(0, t, dtype=torch.long, device=idx.device))
        )
        q, k, v = self.qkv(self.norm(x)).split(4, dim=2)
        att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        att = F.softmax(att.masked_fill(self.mask[:t, :t] == 0, float("-inf")), dim=-1)
        logits = self.head(x + att @ v)
        return logits, None if targets is None else F.cross_entropy(
            logits.view(-1, 3), targets.view(-1)
        )


class Configured(nn.Module):
    def __init__(self):
        super().__init__()
        self.config, self.body = argparse.Namespace(scale=2.0), mlp()

    def forward(self, x):
        x = self.body(x) * getattr(self.config, "scale", 1.0)
        return x.tanh() if getattr(self.config, "squash", False) or hasattr(self, "squash") else x


class Heads(nn.Module):
    def __init__(self, pack):
        super().__init__()
        self.body, self.head, self.pack = nn.Linear(8, 6), nn.Linear(6, 3), pack

    def forward(self, x):
        features = F.gelu(self.body(x))
        return self.pack(logits=self.head(features), features=features)


@dataclasses.dataclass
class Output:
    logits: torch.Tensor
    features: torch.Tensor


class Setup:
    def __init__(self, model, optimizer=optim.SGD, **options):
        self.model, self.optimizer = model, optimizer(model.parameters(), lr=0.01, **options)

    def descend(self, loss):
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    def loss(self, x, y):
        return F.cross_entropy(self.model(x), y)


def step(model=mlp, optimizer=optim.SGD, extra=lambda i: (), name=None, **options):
    """Add `function(setup, x, y, *extra(i))` to the steps."""

    def add(function):
        def make(compile):
            setup, compiled = Setup(model(), optimizer, **options), compile(function)
            return setup.model, lambda x, y, i: compiled(setup, x, y, *extra(i))

        STEPS[name or function.__name__] = make

    return add


def classify(s, x, y):
    return s.descend(s.loss(x, y))


step(name="momentum", momentum=0.9, weight_decay=1e-4)(classify)
step(optimizer=optim.AdamW, name="adamw")(classify)
step(optimizer=optim.RMSprop, name="rmsprop")(classify)
step(cnn, name="cnn")(classify)
step(Residual, name="residual")(classify)
step(lambda: Recurrent(nn.LSTM), name="lstm")(classify)
step(lambda: Recurrent(nn.GRU), name="gru")(classify)
step(Encoder, name="transformer")(classify)
step(Configured, name="getattr_of_config")(classify)


@step()
def returned_item(s, x, y):
    return s.descend(s.loss(x, y)).item()


@step()
def returned_float(s, x, y):
    return float(s.descend(s.loss(x, y)).detach())


@step()
def metrics_dict(s, x, y):
    logits = s.model(x)
    loss = s.descend(F.cross_entropy(logits, y))
    return {"loss": loss.item(), "accuracy": (logits.argmax(1) == y).float().mean().item()}


@step()
def counts(s, x, y):
    logits = s.model(x)
    loss = s.descend(F.cross_entropy(logits, y))
    return loss.item() * x.size(0), logits.argmax(1).eq(y).sum().item() / len(y)


@step()
def item_before_backward(s, x, y):
    loss = s.loss(x, y)
    value = loss.item()
    s.descend(loss)
    return value


@step()
def train_mode_and_device(s, x, y):
    s.model.train()
    x, y = x.to("cpu", non_blocking=True), y.to("cpu")
    return s.descend(nn.CrossEntropyLoss(label_smoothing=0.1)(s.model(x), y))


@step()
def clipped_norm(s, x, y):
    s.loss(x, y).backward()
    norm = nn.utils.clip_grad_norm_(s.model.parameters(), 0.5)
    s.optimizer.step()
    s.optimizer.zero_grad(set_to_none=True)
    return norm


@step()
def accumulation(s, x, y):
    s.optimizer.zero_grad()
    for inputs, targets in zip(x.chunk(2), y.chunk(2), strict=True):
        (s.loss(inputs, targets) / 2).backward()
    s.optimizer.step()


@step()
def by_hand(s, x, y):
    s.loss(x, y).backward()
    with torch.no_grad():
        for p in s.model.parameters():
            p -= 0.1 * p.grad
            p.grad.zero_()


@step(extra=lambda i: (0.1 / (i + 1),))
def by_hand_with_decay(s, x, y, lr):
    s.model.zero_grad()
    s.loss(x, y).backward()
    for p in s.model.parameters():
        p.data -= lr * p.grad


@step()
def penalty(s, x, y):
    return s.descend(s.loss(x, y) + 1e-3 * sum(p.abs().sum() for p in s.model.parameters()))


@step(VAE, optim.Adam, extra=lambda i: (0.01 + i / 50,))
def annealed_vae(s, x, y, beta):
    out, mu, logvar = s.model(x)
    return s.descend(
        F.mse_loss(out, x) + beta * -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp())
    )


@step(extra=lambda i: (0.9 - i / 40,))
def mixup(s, x, y, lam):
    index = torch.randperm(x.size(0))
    logits = s.model(lam * x + (1 - lam) * x[index])
    return s.descend(
        lam * F.cross_entropy(logits, y) + (1 - lam) * F.cross_entropy(logits, y[index])
    )


@step(extra=lambda i: (2.0 * 0.97**i,))
def temperature(s, x, y, tau):
    teacher = F.softmax(x[:, :3] / tau, dim=1)
    return s.descend(
        F.kl_div(F.log_softmax(s.model(x) / tau, dim=1), teacher, reduction="batchmean") * tau**2
    )


@step(extra=lambda i: (0.01 * (i + 1),))
def warm_up(s, x, y, lr):
    for group in s.optimizer.param_groups:
        group["lr"] = lr
    return s.descend(s.loss(x, y))


@step(GPT, optim.AdamW)
def language_model(s, x, y):
    return s.descend(s.model(y.view(2, 2), y.flip(0).view(2, 2))[1])


@step()
def contrastive(s, x, y):
    a, b = (F.normalize(s.model(x + 0.1 * torch.randn_like(x)), dim=1) for _ in range(2))
    return s.descend(F.cross_entropy(a @ b.T / 0.5, torch.arange(len(x))))


@step(lambda: nn.Linear(8, 8))
def diffusion(s, x, y):
    alpha = torch.linspace(0.99, 0.5, 10).cumprod(0)[torch.randint(0, 10, (x.shape[0],))][:, None]
    noise = torch.randn_like(x)
    return s.descend(F.mse_loss(s.model(alpha.sqrt() * x + (1 - alpha).sqrt() * noise), noise))


@step()
def q_learning(s, x, y):
    with torch.no_grad():
        target = x[:, 0] + 0.99 * s.model(x.flip(0)).max(1)[0]
    return s.descend(F.smooth_l1_loss(s.model(x).gather(1, y.unsqueeze(1)).squeeze(1), target))


@step()
def policy_gradient(s, x, y):
    policy = torch.distributions.Categorical(logits=s.model(x))
    ratio = (policy.log_prob(y) + 1).exp()
    gain = torch.min(ratio * x[:, 0], ratio.clamp(0.8, 1.2) * x[:, 0])
    return s.descend(-gain.mean() - 0.01 * policy.entropy().mean())


@step()
def gradient_penalty(s, x, y):
    x = x.clone().requires_grad_(True)
    out = s.model(x)
    (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
    return s.descend(out.mean() + ((slope.norm(2, dim=1) - 1) ** 2).mean())


@step()
def masked_loss(s, x, y):
    losses, mask = F.cross_entropy(s.model(x), y, reduction="none"), (y != 0).float()
    return s.descend((losses * mask).sum() / mask.sum().clamp(min=1))


@step()
def focal_loss(s, x, y):
    losses = F.binary_cross_entropy_with_logits(
        s.model(x), F.one_hot(y, 3).float(), reduction="none"
    )
    return s.descend(((1 - torch.exp(-losses)) ** 2 * losses).mean())


@step()
def autocast(s, x, y):
    with torch.autocast("cpu", dtype=torch.bfloat16, enabled=False):
        loss = s.loss(x, y)
    return s.descend(loss).detach()


@step()
def skips_bad_batches(s, x, y):
    loss = s.loss(x, y)
    if not torch.isfinite(loss):
        return None
    return s.descend(loss)


@step(lambda: Heads(Output))
def dataclass_output(s, x, y):
    out = s.model(x)
    return s.descend(F.cross_entropy(out.logits, y) + 0.1 * out.features.pow(2).mean())


def closure(function):
    """Add a step that has state of its own. `function` returns its model and the step."""

    def make(compile):
        model, inner = function()
        compiled = compile(inner)
        return model, lambda x, y, i: compiled(x, y)

    STEPS[function.__name__] = make


@closure
def scheduler():
    s = Setup(mlp())
    schedule = optim.lr_scheduler.CosineAnnealingLR(s.optimizer, 50)

    def train(x, y):
        loss = s.descend(s.loss(x, y))
        schedule.step()
        return loss

    return s.model, train


@closure
def moving_average():
    s = Setup(mlp())
    average = copy.deepcopy(s.model)

    def train(x, y):
        s.descend(s.loss(x, y))
        with torch.no_grad():
            for slow, fast in zip(average.parameters(), s.model.parameters(), strict=True):
                slow.mul_(0.9).add_(fast, alpha=0.1)

    return average, train


@closure
def gan():
    maker, critic, criterion = (
        Setup(nn.Linear(2, 8), optim.Adam),
        Setup(nn.Linear(8, 1)),
        nn.BCEWithLogitsLoss(),
    )

    def train(x, y):
        fake, real = maker.model(torch.randn(x.size(0), 2)), torch.ones(x.size(0), 1)
        first = critic.descend(
            criterion(critic.model(x), real) + criterion(critic.model(fake.detach()), 1 - real)
        )
        return first, maker.descend(criterion(critic.model(fake), real))

    return maker.model, train


@closure
def history():
    s, losses = Setup(mlp()), []

    def train(x, y):
        losses.append(s.descend(s.loss(x, y)).item())

    return s.model, train


@closure
def validation():
    model = cnn()

    @torch.no_grad()
    def evaluate(x, y):
        model.eval()
        return (model(x).topk(2).indices == y[:, None]).any(1).sum().item()

    return model, evaluate


def use(name, model, loss=lambda model, x, y: F.cross_entropy(model(x), y), train=True):
    def make(compile):
        s = Setup(compile(model().train(train)))

        def run(x, y, i):
            with torch.set_grad_enabled(train):
                return s.descend(loss(s.model, x, y)) if train else loss(s.model, x, y)

        return s.model, run

    USES[name] = make


def elbo(model, x, y):
    out, mu, logvar = model(x)
    return F.mse_loss(out, x) + (mu**2 + logvar.exp() - logvar).mean()


use("mlp", mlp)
use("dropout", lambda: mlp(nn.Dropout(0.3)))
use("batch_norm", lambda: mlp(nn.BatchNorm1d(6)))
use("cnn", cnn)
use("cnn_in_eval", cnn, train=False)
use("residual", Residual)
use("lstm", lambda: Recurrent(nn.LSTM))
use("transformer", Encoder)
use("getattr_of_config", Configured)
use("vae", VAE, elbo)
use("gpt", GPT, lambda model, x, y: model(y.view(2, 2), targets=y.flip(0).view(2, 2))[1])
use("gpt_in_eval", GPT, lambda model, x, y: model(y.view(2, 2))[0], train=False)
use(
    "dict",
    lambda: Heads(dict),
    lambda model, x, y: sum(value.square().mean() for value in model(x).values()),
)
use("dataclass", lambda: Heads(Output), lambda model, x, y: F.cross_entropy(model(x).logits, y))
use(
    "named_tuple",
    lambda: Heads(collections.namedtuple("Pair", "logits features")),
    lambda m, x, y: m(x).logits.std(),
)
use(
    "siamese",
    lambda: mlp(nn.Dropout(0.3)),
    lambda model, x, y: F.mse_loss(model(x), model(x.flip(0))),
)
