import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from qwarden.rl.gym import LIFE_LOST, returns_of, train_ppo
from qwarden.rl.ppo import Details, Ppo

BRISK = Details(learning_rate=3e-3, clip=0.2, value_clip=False)


def test_solves_cartpole():
    details = BRISK._replace(gamma=0.98, gae_lambda=0.9, reward_scale=0.1, entropy=False)
    trained = train_ppo("CartPole-v1", 40_000, details=details, ppo=Ppo(32, 16, 10, 1))
    game = gymnasium.make("CartPole-v1")
    assert np.mean(returns_of(game, trained.act, episodes=10)) >= game.spec.reward_threshold


class Echo(gymnasium.Env):
    """Pays for naming the hint, with actions that start at 5. A time limit ends every step."""

    observation_space = spaces.Dict({"hint": spaces.Discrete(2)})
    action_space = spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hint = int(self.np_random.integers(2))
        return {"hint": self.hint}, {}

    def step(self, action):
        return {"hint": self.hint}, float(action == 5 + self.hint), False, True, {}


def test_any_observations_will_do_and_a_time_limit_is_not_the_end_of_value():
    details = BRISK._replace(gamma=0.5, learning_rate=0.01)
    trained = train_ppo(Echo, 2000, details=details, ppo=Ppo(8, 8, 4, 1))
    assert trained.score > 0.95
    assert np.mean(returns_of(Echo(), trained.act, episodes=20)) > 0.9
    _, values = trained.agent.evaluate(trained.weights, np.eye(2))
    assert values == pytest.approx(1 / (1 - 0.5), abs=0.2)


def test_continuous_actions_are_refused():
    with pytest.raises(ValueError, match="discrete actions"):
        train_ppo("Pendulum-v1", 1)


@pytest.fixture
def atari():
    pytest.importorskip("cv2", reason="needs the atari extra")
    return pytest.importorskip("qwarden.rl.atari", reason="needs the atari extra").atari


def test_atari_switches_change_what_the_agent_sees(atari):
    off = Details(stack_frames=False, resize_frames=False, max_and_skip=False, noop_reset=False)
    for details, shape, frames in [(Details(), (84, 84, 4), 4), (off, (210, 160, 1), 1)]:
        game = atari("Alien", details)
        screen, start = game.reset(seed=0)
        assert screen.shape == shape
        assert (start["episode_frame_number"] > 0) == details.noop_reset
        assert game.step(0)[4]["episode_frame_number"] == start["episode_frame_number"] + frames


def test_a_lost_life_is_reported_and_the_game_goes_on(atari):
    game = atari("Breakout")
    lives = game.reset(seed=0)[1]["lives"]
    steps = [game.step(0) for _ in range(80)]  # no ball comes unless the wrapper fires
    assert sum(info[LIFE_LOST] for *_, info in steps) == lives - steps[-1][4]["lives"] > 0
    assert not any(ended for _, _, ended, *_ in steps)


def test_trains_on_screens(atari):
    trained = train_ppo(lambda: atari("Alien"), 16, ppo=Ppo(8, 1, 1, 1))
    assert trained.agent.sees_screens
    assert len(trained.clip_fractions) == 2
