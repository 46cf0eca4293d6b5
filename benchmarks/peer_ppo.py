"""Stable-Baselines3's PPO on the flow game. Runs in the peers' environment; prints steps/s."""

import sys
import time

import numpy as np
import torch
from peer_dqn import Flows
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

LANES, HORIZON, ROLLOUTS = 8, 128, 16


def steps_per_second(features, labels, threads):
    torch.set_num_threads(threads)
    agent = PPO(
        "MlpPolicy",
        DummyVecEnv([lambda: Flows(features, labels)] * LANES),
        policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
        n_steps=HORIZON,
        batch_size=256,
        n_epochs=3,
        clip_range_vf=0.1,
        ent_coef=0.01,
        device="cpu",
    )
    agent.learn(LANES * HORIZON)
    began = time.perf_counter()
    agent.learn(ROLLOUTS * LANES * HORIZON, reset_num_timesteps=False)
    return ROLLOUTS * LANES * HORIZON / (time.perf_counter() - began)


if __name__ == "__main__":
    data = np.load(sys.argv[1])
    game = data["features"], data["labels"]
    print(max(steps_per_second(*game, threads + 1) for threads in range(int(sys.argv[2]))))
