import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from qwarden.errors import QwardenError
from qwarden.games.environments import FLOWS, SESSIONS
from qwarden.games.flows import payoffs
from qwarden.games.sessions import BLANK, Dealer, new_session_game
from qwarden.images.sessions import Images

# Sessions of 2, 60 and 1 packets, in which every byte is the packet's number.
HEADERS = [np.arange(n, dtype=np.uint8).repeat(55).tobytes() for n in (2, 60, 1)]
LABELS = np.array([0, 1, 0])
IMAGES = Images.of(HEADERS, masked=False)


@pytest.fixture(scope="module")
def game():
    return new_session_game(IMAGES, LABELS, np.zeros(54), np.ones(54), payoffs(2))


def test_a_strip_holds_the_rows_of_its_images(game):
    strip = game.strip(np.array([2, BLANK, 0]), capacity=10)
    assert strip.owners.tolist() == [0] * 6 + [2] * 2 + [3] * 2
    assert strip.pixels[:8, 0].tolist() == [54, 55, 56, 57, 58, 59, 0, 1]


def test_only_the_tallest_images_are_cropped_to_fit(game):
    assert game.strip(np.arange(4), capacity=13).heights.tolist() == [2, 5, 5, 1]


def test_an_episode_is_a_sessions_images_in_order_and_classes_get_equal_turns():
    dealer = Dealer.of(IMAGES, LABELS, np.array([0.5, 1, 0.5]))
    hands = dealer.deal(np.random.default_rng(0), (50, 16, 4))
    assert (hands.goes_on == (hands.states == 1)).all()
    assert (hands.following == np.where(hands.states == 1, 2, BLANK)).all()
    assert (hands.states[:, 1:][hands.goes_on[:, :-1]] == 2).all()
    assert LABELS[IMAGES.sessions[hands.states]].mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "given"), [(FLOWS, {"features": np.eye(3)}), (SESSIONS, {"headers": HEADERS})]
)
def test_gymnasiums_checker_passes(name, given):
    check_env(gymnasium.make(name, labels=LABELS, **given).unwrapped)


def test_the_session_environment_pays_for_each_image():
    game = gymnasium.make(SESSIONS, headers=HEADERS[1:2], labels=[1], masked=False, miss_cost=5)
    first, _ = game.reset(seed=0)
    second, *missed = game.step(0)
    assert (np.stack([first, second])[..., 0] == IMAGES.dense()[1:3]).all()
    assert missed == [-5, False, False, {"label": 1}]
    assert game.step(1)[1:3] == (1, True)


def test_labels_must_be_class_numbers():
    with pytest.raises(QwardenError, match="a class number for each of 2"):
        gymnasium.make(FLOWS, features=np.eye(2), labels=["benign", "scan"])
