"""The paper's defenders that do not learn (section 4.2)."""

from typing import NamedTuple, Self

import jax
import numpy as np

from qwarden.paths.actions import Verb
from qwarden.paths.behaviour import Behaviour
from qwarden.paths.simulation import Sighting
from qwarden.rl.layers import Array


class RandomChecks(NamedTuple):
    rate: float
    seed: int

    def start(self) -> Array:
        return jax.random.key(self.seed)

    def decide(self, memory: Array, sighting: Sighting) -> tuple[Array, Array]:
        memory, key = jax.random.split(memory)
        return memory, jax.random.uniform(key) < self.rate


class Trigger(NamedTuple):
    """The paper's packet detection: check when a remote desktop is opened on certain servers."""

    fires: Array  # [events], silence first

    @classmethod
    def of(cls, behaviour: Behaviour) -> Self:
        """On the servers that the description names, or else on any that a hidden path uses."""
        servers = behaviour.network.trigger or {
            hop.target.device for path in behaviour.paths for hop in path.connections
        }
        fires = [event.verb == Verb.OPEN and event.device in servers for event in behaviour.events]
        return cls(np.array([False, *fires]))

    def start(self) -> None:
        return None

    def decide(self, memory: None, sighting: Sighting) -> tuple[None, Array]:
        return None, self.fires[sighting.event]
