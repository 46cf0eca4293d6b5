"""A gated recurrent unit (Cho et al. 2014), and a network that reads a sequence with one.

Units come before the batch, so that each gate is one block of memory: a third faster on a CPU.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from qwarden.rl.layers import Array, Network, forward, new_network


class Gru(NamedTuple):
    """The first axis of each holds the reset gate, the update gate and the candidate."""

    from_input: Array  # [3 * units, inputs]
    from_hidden: Array  # [3 * units, units]
    bias: Array  # [3 * units, 1]


class Recurrent(NamedTuple):
    gru: Gru
    head: Network  # reads the last hidden state


def new_recurrent(
    rng: np.random.Generator, inputs: int, units: int, head: tuple[int, ...], last_gain: float = 1.0
) -> Recurrent:
    """Scaled for inputs that are flags, of which few are set at once."""
    orthogonal = [np.linalg.qr(rng.normal(size=(units, units)))[0] for _ in range(3)]
    gru = Gru(
        rng.normal(size=(3 * units, inputs)).astype(np.float32),
        np.vstack(orthogonal, dtype=np.float32),
        np.zeros((3 * units, 1), np.float32),
    )
    return Recurrent(gru, new_network(rng, (units, *head), last_gain))


def gru_step(gru: Gru, hidden: Array, x: Array) -> Array:
    """`hidden` is [units, batch] and `x` is [inputs, batch]."""
    x_reset, x_update, x_candidate = jnp.split(gru.from_input @ x + gru.bias, 3)
    h_reset, h_update, h_candidate = jnp.split(gru.from_hidden @ hidden, 3)
    candidate = jnp.tanh(x_candidate + _sigmoid(x_reset + h_reset) * h_candidate)
    return candidate + _sigmoid(x_update + h_update) * (hidden - candidate)


def read(network: Recurrent, sequences: Array) -> Array:
    """The output after each whole sequence, [batch, steps, inputs], read from a blank state."""
    hidden = jnp.zeros((network.gru.from_hidden.shape[1], len(sequences)))
    for x in jnp.unstack(jnp.moveaxis(sequences, 0, -1)):
        hidden = gru_step(network.gru, hidden, x)
    return forward(network.head, hidden.T)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # cheaper than an exponential and a division
