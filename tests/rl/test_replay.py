import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qwarden.rl.replay import draw, new_replay, remember, reprioritise

EVEN = (np.arange(1000, dtype=np.float32) + 0.5) / 1000


@pytest.mark.parametrize("prioritised", [False, True])
def test_draws_only_what_it_holds_and_forgets_the_oldest(prioritised):
    replay = new_replay({"row": 0}, capacity=4, prioritised=prioritised)
    replay = jax.jit(remember)(replay, {"row": jnp.array([1, 2, 3])})
    assert set(jax.jit(draw)(replay, EVEN).items["row"].tolist()) == {1, 2, 3}
    replay = jax.jit(remember)(replay, {"row": jnp.array([4, 5, 6])})
    assert set(jax.jit(draw)(replay, EVEN).items["row"].tolist()) == {3, 4, 5, 6}


def test_draws_in_proportion_to_error_and_weights_undo_it():
    @jax.jit
    def drawn():
        replay = remember(new_replay(0, capacity=200, prioritised=True), jnp.arange(150))
        errors = jnp.zeros(150).at[jnp.array([3, 140])].set(jnp.array([1000.0, -3000.0]))
        return draw(reprioritise(replay, jnp.arange(150), errors, alpha=1.0), EVEN, beta=1.0)

    items, _, weights = jax.device_get(drawn())
    assert np.bincount(items)[[3, 140]].tolist() == [250, 750]
    assert weights[items == 3].sum() == pytest.approx(weights[items == 140].sum(), rel=1e-4)
