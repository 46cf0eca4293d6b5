"""The simulation as a Gymnasium environment, so that other people's agents can play it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qwarden.files import StrPath
from qwarden.paths import simulation
from qwarden.paths.behaviour import load_behaviour
from qwarden.paths.network import Network
from qwarden.paths.simulation import FIXED, USERS, Outcome, Payoff

ENVIRONMENT_ID = "qwarden/HiddenSequences-v0"

Observation = NDArray[np.float32]


class HiddenSequences(gymnasium.Env[Observation, Any]):
    """An episode is one run of users. Action 1 checks; a `continuous` one checks above 0.5.

    An observation is the last `history` sightings, oldest first, as `simulation.encode` gives them.
    """

    def __init__(
        self,
        network: StrPath | Network = "enterprise",
        *,
        payoff: Payoff = FIXED,
        users: int = USERS,
        history: int = 1,
        continuous: bool = False,
    ) -> None:
        behaviour = load_behaviour(network)
        self.events, self._tables = behaviour.events, behaviour.tables
        self._payoff, self._users = payoff, users
        self._shape = history, simulation.sighting_width(len(self.events))
        self.observation_space = spaces.Box(0, 1, self._shape)
        self.action_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._luck = self.np_random.random(simulation.luck_shape(self._users), np.float32)
        self._state = simulation.start(self._tables)
        self._history = np.zeros(self._shape, np.float32)
        self._advance(np.False_)
        return self._history, {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        outcome = self._advance(np.ravel(action)[0] > 0.5)
        info = {"captured": bool(outcome.sighting.captured), "breached": bool(outcome.breached)}
        finished = bool(self._state.user >= self._users)
        return self._history, float(outcome.reward), finished, False, info

    def _advance(self, check: np.bool_) -> Outcome:
        self._state, outcome = simulation.step(
            self._tables, self._payoff, self._luck, self._state, check
        )
        latest = simulation.encode(outcome.sighting, len(self.events))
        self._history = simulation.shift_in(self._history, latest)
        return outcome


gymnasium.register(ENVIRONMENT_ID, f"{__name__}:{HiddenSequences.__name__}")
