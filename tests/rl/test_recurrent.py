import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from qwarden.rl.recurrent import Gru, gru_step, new_recurrent, read


def test_one_step_by_hand():
    third = np.log(3)  # the sigmoid of this is 3/4
    gru = Gru(
        jnp.array([[0.0], [third], [1.0]]), jnp.array([[0.0], [0.0], [4.0]]), jnp.zeros((3, 1))
    )
    hidden = gru_step(gru, jnp.array([[0.5]]), jnp.array([[1.0]]))
    assert hidden.item() == pytest.approx(0.75 * 0.5 + 0.25 * np.tanh(1 + 0.5 * 4 * 0.5))


def test_learns_to_recall_the_first_of_a_sequence():
    rng, adam = np.random.default_rng(0), optax.adam(0.02)
    sequences = rng.integers(2, size=(64, 4, 1)).astype(np.float32)
    network = new_recurrent(rng, 1, 8, (1,))

    def loss(network):
        return jnp.square(read(network, sequences) - sequences[:, 0]).mean()

    def descend(carry, _):
        value, gradients = jax.value_and_grad(loss)(carry[0])
        steps, state = adam.update(gradients, carry[1])
        return (optax.apply_updates(carry[0], steps), state), value

    _, losses = jax.lax.scan(descend, (network, adam.init(network)), length=300)
    assert losses[-1] < 0.01  # guessing gives 0.25
