"""Environments that follow a script, and an agent that writes down all that it is told."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Diary:
    def __init__(self, pick=0):
        self.pick, self.entries = pick, []

    def act(self, observation, legal):
        self.entries.append(("act", observation, legal))
        return legal[self.pick]

    def learn(self, observation, reward, partner_actions, terminated, truncated):
        self.entries.append((observation, reward, partner_actions, terminated, truncated))


class Scripted(ParallelEnv):
    """`script[t][agent]` has what step t returns: seen, reward, terminated, truncated and info."""

    def __init__(self, script, actions=None):
        self.script = script
        self.possible_agents = sorted({agent for frame in script for agent in frame})
        self.actions = actions or dict.fromkeys(self.possible_agents, 2)

    def action_space(self, agent):
        space = self.actions[agent]
        return spaces.Discrete(space) if isinstance(space, int) else space

    def reset(self, seed=None, options=None):
        self.time = 0
        seen, *_, infos = self.frame()
        return seen, infos

    def step(self, actions):
        assert sorted(actions) == self.agents
        assert all(self.action_space(agent).contains(actions[agent]) for agent in actions)
        self.time += 1
        return self.frame()

    def frame(self):
        frame = self.script[self.time]
        usual = {
            "seen": self.time,
            "reward": 0,
            "terminated": False,
            "truncated": False,
            "info": {},
        }
        parts = [{a: frame[a].get(key, usual[key]) for a in frame} for key in usual]
        self.agents = sorted(a for a in frame if not (parts[2][a] or parts[3][a]))
        return tuple(parts)


class Duel(AECEnv):
    """a, b and c move in turn, and each move pays all 1. b is out after the fourth of six moves."""

    possible_agents = ("a", "b", "c")
    ORDER = "abcaca"

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        assert agent in self.agents
        return self.time

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.agent_selection = list("abc"), 0, "a"
        self.rewards, self._cumulative_rewards = (dict.fromkeys("abc", 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys("abc", False) for _ in range(2))
        self.infos = {a: {"action_mask": np.array([0, 1], np.int8)} for a in "abc"}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        assert action == 1
        self.time += 1
        self.rewards = dict.fromkeys(self.agents, 1)
        self._cumulative_rewards[mover] = 0
        self._accumulate_rewards()
        if self.time == 4:
            self.terminations["b"] = True
        if self.time == 6:
            self.truncations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.ORDER[self.time % 6]
        return self._deads_step_first()
