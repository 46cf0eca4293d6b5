"""Atari games with the environmental details of Yang 2021, Table 3.2. Needs the `atari` extra."""

from typing import Any, SupportsFloat

import ale_py
import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from qwarden.rl.gym import LIFE_LOST, Environment
from qwarden.rl.ppo import Details

FRAMES_A_STEP = 4
_STACKED = 4
_MOST_NOOPS = 30
_SMALL_SCREEN, _WHOLE_SCREEN = (84, 84), (160, 210)

gymnasium.register_envs(ale_py)
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def atari(game: str, details: Details | None = None) -> Environment:
    """A game such as "Alien". An episode is all its lives, and its rewards are its points."""
    details = details or Details()
    environment: Environment = wrappers.AtariPreprocessing(
        gymnasium.make(f"{game}NoFrameskip-v4"),
        noop_max=_MOST_NOOPS if details.noop_reset else 0,
        frame_skip=FRAMES_A_STEP if details.max_and_skip else 1,
        screen_size=_SMALL_SCREEN if details.resize_frames else _WHOLE_SCREEN,
    )
    stack = wrappers.FrameStackObservation(
        _Lives(environment, details), _STACKED if details.stack_frames else 1
    )
    frames, *screen = stack.observation_space.shape or ()
    return wrappers.TransformObservation(
        stack, lambda x: np.stack(x, axis=-1), spaces.Box(0, 255, (*screen, frames), np.uint8)
    )


class _Lives(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Reports a lost life, and starts each life by firing: some games wait for that."""

    def __init__(self, environment: Environment, details: Details) -> None:
        super().__init__(environment)
        console: Any = environment.unwrapped
        meanings = console.get_action_meanings()
        self._fire = meanings.index("FIRE") if details.fire_reset and "FIRE" in meanings else None
        self._reports, self._lives, self._is_new_life = details.episodic_life, 0, True

    def reset(self, **given: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**given)
        self._lives, self._is_new_life = info["lives"], True
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        must_fire = self._is_new_life and self._fire is not None
        observation, reward, ended, cut_off, info = self.env.step(
            self._fire if must_fire else action
        )
        self._is_new_life, self._lives = info["lives"] < self._lives, info["lives"]
        info[LIFE_LOST] = self._reports and self._is_new_life
        return observation, reward, ended, cut_off, info
