"""The defender that knows the true model: an exact filter over the hidden state."""

from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from qwarden.paths.behaviour import ARRIVAL, Role, Tables
from qwarden.paths.simulation import FIXED, Payoff, Sighting
from qwarden.rl.layers import Array


class BayesFilter(NamedTuple):
    """Its belief is the chance of each [situation, actions taken], given all that it has seen.

    A capture pays the same early or late, and waiting brings evidence, so it checks only when the
    attacks that would otherwise succeed in the next step outweigh a fruitless check (QMDP).
    """

    origin: Array  # [moves], like the next three
    following: Array
    event: Array
    chance: Array
    exposed: Array  # [situations]
    leaving: Array  # [situations, actions taken]
    gain: Array  # [situations] from checking now, rather than waiting

    @classmethod
    def of(cls, tables: Tables, payoff: Payoff = FIXED) -> Self:
        chance = np.diff(tables.cumulative, prepend=np.float32(0))
        origin, move = np.nonzero(chance)
        last_chance = tables.exposed & (tables.role[tables.following[:, 0]] == Role.SUCCEEDED)
        gain = (payoff.capture - payoff.breach) * last_chance + payoff.fruitless * ~tables.exposed
        moves = (table[origin, move] for table in (tables.following, tables.event, chance))
        return cls(origin, *moves, tables.exposed, tables.leaving[tables.role], gain)  # type: ignore[call-arg]

    def start(self) -> Array:
        return jnp.zeros_like(self.leaving).at[ARRIVAL, 0].set(1)

    def decide(self, memory: Array, sighting: Sighting) -> tuple[Array, Array]:
        belief = self.update(memory, sighting)
        return belief, belief.sum(axis=1) @ self.gain > 0

    def update(self, belief: Array, sighting: Sighting) -> Array:
        belief *= ~(sighting.fruitless & self.exposed)[:, None]
        leaving = belief * jnp.maximum(self.leaving, sighting.captured)
        acting = (belief - leaving).at[ARRIVAL, 0].add(leaving.sum())
        flow = acting[self.origin] * (self.chance * (self.event == sighting.event))[:, None]
        moved = jnp.zeros_like(belief).at[self.following].add(flow)
        return jnp.roll(moved, 1, axis=1) / moved.sum()  # nobody acts at the last age, so none wrap
