"""REINFORCE with a learnt baseline, on a cart that has to stay near the middle of its track."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 32)
        self.actor = nn.Linear(32, 3)
        self.critic = nn.Linear(32, 1)

    def forward(self, state):
        hidden = torch.tanh(self.body(state))
        return Categorical(F.softmax(self.actor(hidden), dim=-1)), self.critic(hidden)


def play(policy):
    position, speed = torch.empty(2).uniform_(-1, 1).tolist()
    for _ in range(20):
        choices, value = policy(torch.tensor([position, speed]))
        action = choices.sample()
        speed += 0.2 * (action.item() - 1)
        position += 0.2 * speed
        yield choices.log_prob(action), choices.entropy(), value, -abs(position)


torch.manual_seed(0)
policy = Policy()
optimizer = torch.optim.RMSprop(policy.parameters(), lr=3e-3)
for episode in range(20):
    log_probs, entropies, values, rewards = zip(*play(policy), strict=True)
    returns = [0.0]
    for reward in reversed(rewards):
        returns.insert(0, reward + 0.9 * returns[0])
    returns, values = torch.tensor(returns[:-1]), torch.cat(values)
    advantages = returns - values.detach()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    loss = -(torch.stack(log_probs) * advantages).mean() - 0.01 * torch.stack(entropies).mean()
    loss += F.smooth_l1_loss(values, returns)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if episode % 4 == 3:
        print(f"episode {episode} reward {sum(rewards):.5f} loss {loss.item():.5f}")
