"""A trained defender, and its file."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from qwarden.detectors.archive import grouped, read_archive, within, write_archive
from qwarden.errors import QwardenError
from qwarden.files import StrPath
from qwarden.paths import simulation
from qwarden.paths.actions import Event
from qwarden.paths.agents import outputs
from qwarden.paths.simulation import Sighting
from qwarden.rl.layers import Array, Network, from_arrays, to_arrays
from qwarden.rl.recurrent import Gru, Recurrent

_KIND, _VERSION = "policy", 1


class Policy(NamedTuple):
    """Reads the last few sightings, and checks when its one output is positive."""

    network: Recurrent | Network
    blank: Array  # [steps, width] the window before any sighting

    def start(self) -> Array:
        return self.blank

    def decide(self, memory: Array, sighting: Sighting) -> tuple[Array, Array]:
        events = memory.shape[-1] - simulation.sighting_width(0)
        window = simulation.shift_in(memory, simulation.encode(sighting, events))
        return window, self.urge(window[None])[0] > 0

    def urge(self, windows: Array) -> Array:
        return outputs(self.network, jnp.asarray(windows, jnp.float32))[:, 0]


@dataclass(frozen=True)
class TrainedPolicy:
    """A policy, the events that its inputs stand for, and how it was made."""

    policy: Policy
    events: list[Event]
    network: str
    method: str
    reward: str
    seed: int
    updates: int

    @property
    def recipe(self) -> dict[str, str | int]:
        names = "network", "method", "reward", "seed", "updates"
        return {name: getattr(self, name) for name in names}

    def save(self, path: StrPath) -> None:
        network, arrays = self.policy.network, {"blank": self.policy.blank}
        if isinstance(network, Recurrent):
            arrays |= grouped(gru=network.gru._asdict())
            network = network.head
        description = {"events": self.events, **self.recipe}
        write_archive(path, _KIND, _VERSION, description, arrays | to_arrays(network, "dense"))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        description, arrays = read_archive(path, _KIND, _VERSION)
        try:
            events = [Event(*event) for event in description.pop("events")]
            dense, gru = from_arrays(arrays, "dense"), within(arrays, "gru")
            blank = np.zeros((len(arrays["blank"]), simulation.sighting_width(len(events))), bool)
            policy = Policy(Recurrent(Gru(**gru), dense) if gru else dense, blank)
            if np.isfinite(policy.urge(blank[None])).all():
                return cls(policy, events, **description)
        except (LookupError, TypeError, ValueError):
            pass
        raise QwardenError(f"{path}: damaged: its arrays do not make a policy")
