"""Experience replay over any pytree, uniform or prioritised (Schaul et al. 2016).

Drawing takes uniform numbers in place of a key, so that a caller can make a whole episode's
random numbers at once, which on a CPU is several times faster.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

Tree = Any

_BLOCK = 64  # priorities are summed in blocks, so that a draw reads two short rows, not all
_PRIORITY_FLOOR = 1e-3


class Priorities(NamedTuple):
    of_slot: jax.Array  # [blocks, _BLOCK]
    of_block: jax.Array  # [blocks]
    highest: jax.Array


class Replay(NamedTuple):
    """A ring of the latest items."""

    items: Tree  # each leaf is [capacity, ...]
    added: jax.Array
    priorities: Priorities | None

    @property
    def capacity(self) -> int:
        return len(jax.tree.leaves(self.items)[0])

    @property
    def size(self) -> jax.Array:
        return jnp.minimum(self.added, self.capacity)


class Draw(NamedTuple):
    items: Tree
    slots: jax.Array
    weights: jax.Array  # undo the bias of prioritised draws; ones otherwise


def new_replay(example: Tree, capacity: int, *, prioritised: bool = False) -> Replay:
    """An empty buffer for items shaped like `example`."""
    items = jax.tree.map(
        lambda leaf: jnp.zeros((capacity, *jnp.shape(leaf)), jnp.result_type(leaf)), example
    )
    blocks = -(-capacity // _BLOCK)
    priorities = Priorities(jnp.zeros((blocks, _BLOCK)), jnp.zeros(blocks), jnp.ones(()))
    return Replay(items, jnp.zeros((), jnp.int32), priorities if prioritised else None)


def remember(replay: Replay, batch: Tree) -> Replay:
    """Add a batch, of at most `capacity` items, over the oldest. New items get top priority."""
    count = len(jax.tree.leaves(batch)[0])
    slots = (replay.added + jnp.arange(count)) % replay.capacity
    items = jax.tree.map(lambda held, new: held.at[slots].set(new), replay.items, batch)
    priorities = replay.priorities
    if priorities is not None:
        priorities = _assign(priorities, slots, priorities.highest)
    return Replay(items, replay.added + count, priorities)


def draw(replay: Replay, uniforms: jax.Array, beta: float | jax.Array = 0.5) -> Draw:
    """One item for each number in [0, 1). `beta` is how fully the weights undo prioritising."""
    if replay.priorities is None:
        slots = jnp.minimum((uniforms * replay.size).astype(jnp.int32), replay.size - 1)
        weights = jnp.ones_like(uniforms)
    else:
        slots = jnp.minimum(_locate(replay.priorities, uniforms), replay.size - 1)
        weights = replay.priorities.of_slot.ravel()[slots] ** -beta
        weights /= weights.max()
    return Draw(jax.tree.map(lambda held: held[slots], replay.items), slots, weights)


def reprioritise(replay: Replay, slots: jax.Array, errors: jax.Array, alpha: float = 0.6) -> Replay:
    """Draw these slots in proportion to |error| ** alpha. A uniform buffer is unchanged."""
    if replay.priorities is None:
        return replay
    values = (jnp.abs(errors) + _PRIORITY_FLOOR) ** alpha
    return replay._replace(priorities=_assign(replay.priorities, slots, values))


def _assign(priorities: Priorities, slots: jax.Array, values: jax.Array) -> Priorities:
    blocks, places = jnp.divmod(slots, _BLOCK)
    of_slot = priorities.of_slot.at[blocks, places].set(values)
    of_block = priorities.of_block.at[blocks].set(of_slot[blocks].sum(axis=1))
    return Priorities(of_slot, of_block, jnp.maximum(priorities.highest, values.max()))


def _locate(priorities: Priorities, uniforms: jax.Array) -> jax.Array:
    """Invert the cumulative distribution: first the block, then the place within it."""
    ends = jnp.cumsum(priorities.of_block)
    mass = uniforms * ends[-1]
    blocks = (ends[:-1] <= mass[:, None]).sum(axis=1)
    within = mass - (ends - priorities.of_block)[blocks]
    place_ends = jnp.cumsum(priorities.of_slot[blocks], axis=1)
    return blocks * _BLOCK + (place_ends[:, :-1] <= within[:, None]).sum(axis=1)
