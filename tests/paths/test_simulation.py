import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.networks import enterprise, monitoring

from qwarden.errors import QwardenError
from qwarden.paths import simulation
from qwarden.paths.baselines import RandomChecks, Trigger
from qwarden.paths.bayes import BayesFilter
from qwarden.paths.behaviour import Role, load_behaviour
from qwarden.paths.environment import ENVIRONMENT_ID
from qwarden.paths.runs import AllSeeing, play
from qwarden.paths.simulation import DYNAMIC, FIXED, capture_reward

BEHAVIOUR = load_behaviour()
TABLES = BEHAVIOUR.tables


def unchecked(users, steps):
    """The hidden states and the outcomes of a stream in which the defender never checks."""
    luck = np.random.default_rng(0).random(simulation.luck_shape(users), np.float32)

    def advance(state, _):
        state, outcome = simulation.step(*jax.device_put((TABLES, FIXED, luck)), state, never)
        return state, (state, outcome)

    never = jax.numpy.array(False)
    return jax.device_get(jax.lax.scan(advance, simulation.start(TABLES), length=steps)[1])


@pytest.fixture(scope="module")
def stream():
    return unchecked(users=5_000, steps=130_000)


def test_users_are_as_the_paper_sets_them(stream):
    states, outcomes = stream
    roles, last = TABLES.role[states.situation], np.flatnonzero(outcomes.user_left) - 1
    stays, ordinary = states.actions[last], roles[last] == Role.ORDINARY
    assert 1 - ordinary.mean() == pytest.approx(0.4, abs=0.02)
    assert set(stays[ordinary]) == set(range(10, 61))
    assert stays[ordinary].mean() == pytest.approx(35, abs=1)
    assert stays.max() == 60
    waiting = (roles[:-1] == Role.WAITING) & ~outcomes.user_left[1:]
    assert (roles[1:][waiting] == Role.ATTACKING).mean() == pytest.approx(0.3, abs=0.02)
    assert TABLES.path[states.situation[outcomes.breached]].mean() == pytest.approx(0.5, abs=0.04)


def test_the_change_is_in_place_for_the_ten_steps_before_success(stream):
    states, outcomes = stream
    exposed, breaches = TABLES.exposed[states.situation], np.flatnonzero(outcomes.breached)
    assert all(exposed[breaches - back].all() for back in range(1, 11))
    assert not exposed[breaches].any()
    assert not exposed[breaches - 11].any()


def telltales(network):
    """The events that no ordinary user produces."""
    behaviour = load_behaviour(network)
    tables = behaviour.tables
    innocent = set(tables.event[tables.role[tables.following] == Role.ORDINARY].tolist())
    return [event for number, event in enumerate(behaviour.events, 1) if number not in innocent]


@pytest.mark.parametrize("name", ["enterprise", "campus"])
def test_no_single_event_gives_an_attacker_away(name):
    assert telltales(name) == []


def test_a_sensor_on_the_management_port_would_give_one_away():
    (telltale,) = telltales(enterprise(monitoring("Switch-2", "Firewall")))
    assert str(telltale) == "Server-4 uses management on Firewall"


def test_hidden_state_does_not_reach_the_observation():
    """In every hidden state and move, the observation depends on the visible event alone."""
    env, observations = gymnasium.make(ENVIRONMENT_ID).unwrapped, {}
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    chances = np.diff(TABLES.cumulative, prepend=0)
    for situation, move in np.argwhere((chances > 0) & (TABLES.role != Role.SUCCEEDED)[:, None]):
        env._luck[..., 1] = TABLES.cumulative[situation, move] - chances[situation, move] / 2
        user, actions, checks = rng.integers(9, size=3)
        env._state = simulation.State(user, situation, actions, checks, rng.integers(9, size=2))
        observation = env.step(0)[0]
        assert env._state.situation == TABLES.following[situation, move]
        seen_with = observations.setdefault(observation.tobytes(), set())
        seen_with.add((TABLES.event[situation, move], TABLES.role[env._state.situation]))
    assert len(observations) == len(BEHAVIOUR.events) + 1
    for seen_with in observations.values():
        assert len({event for event, _ in seen_with}) == 1
        assert {Role.ORDINARY, Role.WAITING} <= {role for _, role in seen_with}


def test_only_monitored_links_give_events():
    assert {event.source for event in BEHAVIOUR.events} == {"Terminal-1", "Terminal-2"}


@pytest.mark.parametrize("continuous", [False, True])
def test_gymnasium_accepts_the_environment(continuous):
    env = gymnasium.make(ENVIRONMENT_ID, history=3, continuous=continuous).unwrapped
    check_env(env, skip_render_check=True)
    assert env.reset(seed=0)[0].shape == (3, 10)


@pytest.mark.parametrize("check", [0, 1])
def test_numpy_and_jax_play_the_same_game(check):
    env = gymnasium.make(ENVIRONMENT_ID, users=40).unwrapped
    env.np_random = np.random.default_rng([7, 0])
    env.reset()
    total, finished = 0.0, False
    while not finished:
        _, reward, finished, _, _ = env.step(check)
        total += reward
    tally = play(TABLES, [RandomChecks(float(check), 0)], seed=7, users=40)
    assert total == tally.reward()[0]
    assert (tally.captured if check else tally.succeeded) > 5
    assert (tally.succeeded if check else tally.captured) == 0


def test_the_dynamic_reward_has_the_papers_properties():
    lengths = np.array([10.0, 20.0])
    first = capture_reward(DYNAMIC, lengths, 1, catches=0, checks=0)
    assert first == pytest.approx(100)
    assert capture_reward(DYNAMIC, lengths, 0, 0, 0) > first
    assert capture_reward(DYNAMIC, lengths, 1, 0, 5) < first
    damped = capture_reward(DYNAMIC._replace(damping=500), lengths, 1, 50, 0)
    assert capture_reward(DYNAMIC, lengths, 1, 50, 0) < damped < first
    assert capture_reward(FIXED, lengths, 0, 50, 5) == 100


def test_the_trigger_is_the_papers():
    fired = [
        e for e, on in zip(BEHAVIOUR.events, Trigger.of(BEHAVIOUR).fires[1:], strict=True) if on
    ]
    assert {(e.verb, e.device) for e in fired} == {("open", "Server-2"), ("open", "Server-4")}


def test_the_filters_beliefs_are_calibrated(stream):
    states, outcomes = jax.tree.map(lambda leaf: leaf[:30_000], stream)
    bayes = jax.device_put(BayesFilter.of(TABLES))

    def believe(belief, sighting):
        belief = bayes.update(belief, sighting)
        return belief, belief.sum(axis=1) @ bayes.exposed

    chances = np.array(jax.lax.scan(believe, bayes.start(), outcomes.sighting)[1])
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.1):
        within = (chances >= low) & (chances < high)
        truth = TABLES.exposed[states.situation[within]]
        assert truth.mean() == pytest.approx(chances[within].mean(), abs=0.05)


def test_the_filter_comes_close_to_the_bound():
    bound = play(TABLES, [AllSeeing()], seed=3, users=200)
    assert (bound.succeeded, bound.fruitless) == (0, 0)
    reward = play(TABLES, [BayesFilter.of(TABLES)], seed=3, users=200).reward()
    assert 0.98 * bound.reward() <= reward <= bound.reward()


def test_a_network_without_hidden_paths_cannot_be_simulated():
    with pytest.raises(QwardenError, match="no hidden path"):
        load_behaviour(enterprise(monitoring("Switch-1", "Server-1")))


def test_when_events_are_too_many_those_of_no_path_count_as_one(monkeypatch):
    monkeypatch.setattr("qwarden.paths.behaviour.MAX_EVENTS", 7)
    merged = load_behaviour()
    assert [event.service for event in merged.events].count("remote-desktop") == 6
    assert len(merged.events) == 7
    np.testing.assert_array_equal(merged.tables.event == 0, TABLES.event == 0)
    monkeypatch.setattr("qwarden.paths.behaviour.MAX_EVENTS", 6)
    with pytest.raises(QwardenError, match="too many events on hidden paths"):
        load_behaviour()
