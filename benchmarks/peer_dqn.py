"""Stable-Baselines3's DQN on the flow game. Runs in the peers' environment; prints updates/s."""

import sys
import time

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DQN

EPISODE = 512
SECONDS = 4


class Flows(gymnasium.Env):
    def __init__(self, features, labels):
        self.features, self.labels = features, labels
        self.observation_space = gymnasium.spaces.Box(0, 1, features.shape[1:])
        self.action_space = gymnasium.spaces.Discrete(int(labels.max()) + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._deal(), {}

    def step(self, action):
        reward = 1.0 if action == self.labels[self.row] else -1.0
        self.steps += 1
        return self._deal(), reward, self.steps == EPISODE, False, {}

    def _deal(self):
        self.row = self.np_random.integers(len(self.labels))
        return self.features[self.row]


def updates_per_second(game, threads):
    torch.set_num_threads(threads)
    agent = DQN(
        "MlpPolicy",
        game,
        policy_kwargs={"net_arch": [60, 15]},
        batch_size=32,
        buffer_size=16_384,
        learning_starts=0,
        train_freq=1,
        target_update_interval=100,
        gamma=0.085,
        device="cpu",
    )
    agent.learn(16)
    began, first = time.perf_counter(), agent.num_timesteps
    agent.learn(
        10**9,
        callback=lambda *_: time.perf_counter() - began < SECONDS,
        reset_num_timesteps=False,
    )
    return (agent.num_timesteps - first) / (time.perf_counter() - began)


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    game = Flows(data["features"], data["labels"])
    print(max(updates_per_second(game, threads) for threads in (1, 2)))
