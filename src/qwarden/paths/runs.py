"""Playing whole runs of the simulation against a defender, many at once."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from qwarden.paths import simulation
from qwarden.paths.behaviour import Tables
from qwarden.paths.results import Tally
from qwarden.paths.simulation import FIXED, USERS, Sighting, State
from qwarden.rl.compiling import SMALL_STEPS, keep_compiled_code
from qwarden.rl.layers import Array

# Handing part of a step to another thread costs more than the step.
ONE_THREAD = SMALL_STEPS | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

keep_compiled_code()


class Defender(Protocol):
    """A pytree that decides when to check. It is told nothing but its sightings."""

    def start(self) -> Any:
        """Its memory, before the first sighting."""

    def decide(self, memory: Any, sighting: Sighting) -> tuple[Any, Array]:
        """Its new memory, and whether to check."""


class AllSeeing(NamedTuple):
    """The bound on any defender, and no defender itself: it reads the hidden state."""


def play(
    tables: Tables, defenders: Sequence[Defender | AllSeeing], seed: int, users: int = USERS
) -> Tally:
    """One run for each defender. With one seed, run number n always has the same users."""
    luck = np.random.default_rng([seed, 0]).random(
        (len(defenders), *simulation.luck_shape(users)), np.float32
    )
    # Where the defenders are one and the same, its arrays are shared rather than copied.
    shared = all(defender is defenders[0] for defender in defenders)
    stacked = defenders[0] if shared else jax.tree.map(lambda *leaves: np.stack(leaves), *defenders)
    return Tally(*jax.device_get(_play_all(tables, stacked, luck, shared)))


@partial(jax.jit, static_argnums=3, compiler_options=ONE_THREAD)
def _play_all(tables: Tables, defenders: Defender | AllSeeing, luck: Array, shared: bool) -> Tally:
    return jax.vmap(partial(_play_one, tables), (None if shared else 0, 0))(defenders, luck)


_Carry = tuple[State, Any, Array, Tally]


def _play_one(tables: Tables, defender: Defender | AllSeeing, luck: Array) -> Tally:
    def advance(carry: _Carry) -> _Carry:
        state, memory, check, tally = carry
        state, outcome = simulation.step(tables, FIXED, luck, state, check)
        if isinstance(defender, AllSeeing):
            check = tables.exposed[state.situation]
        else:
            memory, check = defender.decide(memory, outcome.sighting)
        _, fruitless, captured = outcome.sighting
        tally = jax.tree.map(jnp.add, tally, Tally(captured, outcome.breached, fruitless, 1))
        return state, memory, check, tally

    memory = None if isinstance(defender, AllSeeing) else defender.start()
    first = simulation.start(tables), memory, jnp.array(False), Tally(*jnp.zeros(4, jnp.int32))
    return jax.lax.while_loop(lambda carry: carry[0].user < len(luck), advance, first)[-1]
