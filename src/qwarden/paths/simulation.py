"""One step of the game between a stream of users and the defender.

Written once against the array API: JAX maps and compiles it, and Gymnasium runs it on NumPy.
"""

from typing import NamedTuple

from qwarden.paths.behaviour import ARRIVAL, MAX_ACTIONS, Role, Tables
from qwarden.rl.layers import Array

USERS = 500  # in one run


class Payoff(NamedTuple):
    """What the defender earns. The defaults are the paper's fixed reward."""

    capture: float = 100.0
    breach: float = -100.0
    fruitless: float = -10.0
    damping: float = float("inf")  # the dynamic reward's constant; without limit, it is fixed


FIXED = Payoff()
DYNAMIC = Payoff(damping=200.0)
# Every attacker is either captured or succeeds, so taking a capture's worth from both outcomes
# leaves the best policy as it is. Only mistakes then move the reward, which is far less noisy.
REGRET = Payoff(capture=0.0, breach=FIXED.breach - FIXED.capture)
REWARDS = {"fixed": FIXED, "dynamic": DYNAMIC, "regret": REGRET}


class State(NamedTuple):
    """All of this is hidden from the defender."""

    user: Array  # how many have left
    situation: Array
    actions: Array  # that this user has taken
    checks: Array  # fruitless ones, during this user's stay
    catches: Array  # [paths]


class Sighting(NamedTuple):
    """All that the defender learns in a step."""

    event: Array  # on the monitored links
    fruitless: Array  # the outcome of the defender's own check, if there was one
    captured: Array


class Outcome(NamedTuple):
    sighting: Sighting
    reward: Array
    breached: Array
    user_left: Array


def luck_shape(users: int) -> tuple[int, int, int]:
    """Of the uniform numbers that decide whether each user leaves, and if not what they do.

    They are looked up by user and action, so that every defender meets the very same users.
    """
    return users, MAX_ACTIONS + 1, 2


def start(tables: Tables) -> State:
    xp = tables.role.__array_namespace__()
    zero = xp.zeros((), dtype=xp.int32)
    return State(
        zero, zero + ARRIVAL, zero, zero, xp.zeros(len(tables.path_length), dtype=xp.int32)
    )


def step(
    tables: Tables, payoff: Payoff, luck: Array, state: State, check: Array
) -> tuple[State, Outcome]:
    """Settle the defender's check, and then let the user, or the next one, take one action."""
    xp = tables.role.__array_namespace__()
    captured = check & tables.exposed[state.situation]
    fruitless = check & ~captured
    path = tables.path[state.situation]
    prize = capture_reward(payoff, tables.path_length, path, state.catches[path], state.checks)

    chance_of_leaving = tables.leaving[tables.role[state.situation], state.actions]
    left = captured | (luck[state.user % len(luck), state.actions, 0] < chance_of_leaving)
    user, actions = state.user + left, state.actions * ~left
    origin = xp.where(left, ARRIVAL, state.situation)
    move = (tables.cumulative[origin] <= luck[user % len(luck), actions, 1]).sum()
    situation = tables.following[origin, move]
    breached = tables.role[situation] == Role.SUCCEEDED.value

    catches = state.catches + (captured & (xp.arange(len(state.catches)) == path))
    reward = prize * captured + payoff.fruitless * fruitless + payoff.breach * breached
    return (
        State(user, situation, actions + 1, (state.checks + fruitless) * ~left, catches),
        Outcome(Sighting(tables.event[origin, move], fruitless, captured), reward, breached, left),
    )


def capture_reward(
    payoff: Payoff, path_length: Array, path: Array, catches: Array, checks: Array
) -> Array:
    """Our reconstruction of the paper's dynamic reward, from the properties in its section 3.4.

    It falls with the path's length, its earlier catches and the checks wasted on this user.

    >>> import numpy as np
    >>> float(capture_reward(DYNAMIC, np.array([13.0]), 0, catches=199, checks=14))
    50.0
    """
    burden = path_length[path] + catches + checks
    return payoff.capture * (1 + path_length.max() / payoff.damping) / (1 + burden / payoff.damping)


def sighting_width(events: int) -> int:
    return events + 2


def encode(sighting: Sighting, events: int) -> Array:
    """A flag for each event, and two for the defender's own check. Silence sets none."""
    xp = sighting.event.__array_namespace__()
    slots = xp.arange(1, sighting_width(events) + 1)
    outcome = sighting.fruitless * (events + 1) + sighting.captured * (events + 2)
    return (slots == sighting.event[..., None]) | (slots == outcome[..., None])


def shift_in(history: Array, latest: Array) -> Array:
    """Add the latest sighting to a window, [..., steps, width], and drop the oldest."""
    xp = history.__array_namespace__()
    return xp.concat([history[..., 1:, :], latest[..., None, :]], axis=-2)
