"""The paper in plain Python: dicts, lists and double precision. It shares no code with instep."""

import math
from collections import defaultdict
from itertools import accumulate, permutations

MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0), "stay": (0, 0)}
ACTIONS = range(5)


def splitmix(state):
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield ((z ^ z >> 31) >> 11) / 2**53


def moved(cell, direction, size):
    return tuple((a + b) % size for a, b in zip(cell, MOVES[direction], strict=True))


def around(cell, size):
    return [moved(cell, direction, size) for direction in ("up", "down", "left", "right")]


def caught(hunters, prey, size, goal="separate"):
    if goal == "separate":
        return any(
            all(h in around(p, size) for h, p in zip(hunters, chosen, strict=True))
            for chosen in permutations(prey, len(hunters))
        )
    for target in prey:
        up, down, left, right = sides = around(target, size)
        if len(hunters) == 2 and set(hunters) in ({up, down}, {left, right}):
            return True
        if len(hunters) > 2 and len(set(hunters) & set(sides)) == len(hunters):
            return True
    return False


def seen_by(seat, hunters, prey, size):
    x, y = hunters[seat]
    others = [*hunters[:seat], *hunters[seat + 1 :], *prey]
    return tuple((b - y) % size * size + (a - x) % size for a, b in others)


class Hunter:
    alpha, gamma, beta, rho = 0.1, 0.99, 10, 0.75

    def __init__(self, level, stream, printed=False):
        self.level, self.printed, self.draws = level, printed, splitmix(stream)
        self.q = defaultdict(lambda: [[0.1] * 5 for _ in ACTIONS])
        self.p_s = defaultdict(lambda: [0.2] * 5)
        self.p_o = defaultdict(lambda: [0.2] * 5)

    def q_bar(self, s, level):
        """(4), (7) and (10)."""
        weight = [lambda a, b: 1 / 5, lambda a, b: self.p_s[s][b], lambda a, b: self.p_o[s][a]]
        return [sum(weight[level](a, b) * self.q[s][a][b] for b in ACTIONS) for a in ACTIONS]

    def level_at(self, s):
        """(11) and (12)."""
        if self.level < 3:
            return self.level
        pq = [sum(self.q_bar(s, level)) for level in range(3)]
        return next(i for i in range(3) if math.isclose(pq[i], max(pq), rel_tol=1e-6))

    def act(self, s):
        """(2)."""
        values = self.q_bar(s, self.level_at(s))
        sums = list(accumulate(math.exp(self.beta * (v - max(values))) for v in values))
        point = next(self.draws) * sums[-1]
        return next(a for a in ACTIONS if point < sums[a])

    def learn(self, s, own, other, reward, after, done):
        """(5) and (8), then (3), (6) or (9)."""
        for p, taken, needs in (self.p_s, other, 1), (self.p_o, own, 2):
            if self.level >= needs:
                p[s] = [(1 - self.rho) * p[s][a] + self.rho * (a == taken) for a in ACTIONS]
        level = self.level_at(after)
        if level == 2 and not self.printed:
            level = 1
        target = reward + (0 if done else self.gamma * max(self.q_bar(after, level)))
        self.q[s][own][other] = (1 - self.alpha) * self.q[s][own][other] + self.alpha * target
