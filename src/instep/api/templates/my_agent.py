"""An agent in Python. Try it with `instep check my_agent.toml`, and `instep run my_agent.toml`.

Each method is given the arguments that it names, so leave out those that you do not need.
"""

import random
from collections import defaultdict


class MyAgent:
    """Epsilon-greedy Q-learning. Each trial makes a new one."""

    # On offer: actions (how many), partners (how many), seat, seed. The rest are yours to set.
    def __init__(self, actions, seed, epsilon=0.05, alpha=0.3):
        self.epsilon, self.alpha = epsilon, alpha
        self.random = random.Random(seed)
        self.q = defaultdict(lambda: [0.0] * actions)

    # On offer: observation (as the task gives it), state (the same, as a key for a dict), legal,
    # and frozen, which is true in an evaluation. `learn` is then not called.
    def act(self, state, legal, frozen):
        values = self.q[state]
        if frozen or self.random.random() > self.epsilon:
            best = max(values[action] for action in legal)
            legal = [action for action in legal if values[action] == best]
        self.values, self.action = values, self.random.choice(legal)
        return self.action

    # Called after each `act`, at its next turn or its end, with the state that it is in by then.
    # On offer besides: reward, partner_actions, terminated, truncated.
    def learn(self, state, legal, reward, terminated):
        future = 0 if terminated else max((self.q[state][action] for action in legal), default=0)
        self.values[self.action] += self.alpha * (reward + 0.95 * future - self.values[self.action])
