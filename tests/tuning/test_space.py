import numpy as np
import pytest

from qwarden.errors import QwardenError
from qwarden.tuning.plan import PRESETS, Plan
from qwarden.tuning.ranges import Choices, Range


def values_of(space):
    return {one.name: one.values for one in space.dimensions}


@pytest.mark.parametrize("method", ["warden", "dqn", "xgboost", "forest", "svm", "lstm"])
def test_every_point_of_a_methods_own_space_is_a_valid_setting(method):
    space, rng = Plan(methods=(method,)).space(), np.random.default_rng(0)
    corners = [space.at([end] * len(space.dimensions)) for end in (0, 1)]
    for point in [space.start, *corners, *(space.random(rng) for _ in range(20))]:
        candidate = space.candidate(point)
        assert vars(candidate.settings()).items() >= dict(candidate.changes).items()


def test_whole_numbers_are_equally_likely_at_the_ends():
    drawn = [Range(1, 4, whole=True).value(u) for u in np.arange(0.005, 1, 0.01)]
    assert np.bincount(drawn).tolist() == [0, 25, 25, 25, 25]


@pytest.mark.parametrize("values", [Range(10, 1000, True, True), Range(0.99, 0.999), Range(0, 1)])
def test_a_value_is_found_again_at_its_position(values):
    found = [values.value(u) for u in np.linspace(0, 1, 50)]
    assert [values.value(values.position(value)) for value in found] == found
    assert len(set(found)) >= 49


def test_ranges_are_read_as_typed_or_as_python():
    over = {"Width": " 4 .. 9", "activation": "ReLU, tanh", "learning-rate": (0.01, 0.1)}
    assert values_of(Plan(methods=("mlp",), over=over | {"batch": [32, "64"]}).space()) == {
        "width": Range(4, 9, whole=True),
        "activation": Choices(("relu", "tanh")),
        "learning_rate": Range(0.01, 0.1, log=True),
        "batch": Choices((32, 64)),
    }


def test_the_start_is_the_default_unless_a_given_range_excludes_it():
    assert Plan(methods=("forest",)).space().start == (100, 0)
    assert Plan(methods=("forest",), over={"trees": "5..20"}).space().start == (20,)


def test_another_methods_settings_make_no_new_candidate():
    over = {"xgboost.depth": "2..4", "trees": "5..9"}
    space = Plan(methods=("xgboost", "forest"), over=over).space()
    assert space.candidate(("forest", 2, 7)) == space.candidate(("forest", 4, 7))
    assert space.candidate(("xgboost", 2, 7)) == ("xgboost", (("depth", 2),))


def test_chens_widths_lie_between_the_outputs_and_the_inputs():
    assert values_of(PRESETS["de-lstm"].space(122, 5)) == {"width": Range(6, 121, whole=True)}
    deep = values_of(PRESETS["de-dnn-deep"].space(122, 2))
    assert set(deep) == {"width", "depth", "learning_rate", "activation"}


def test_ruensukonts_space_has_the_papers_states():
    space = PRESETS["rl-xgboost"].space()
    assert space.start == (10, 2)
    assert np.prod([x.high - x.low + 1 for x in values_of(space).values()]) == 499_900


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"over": {"dept": "2..3"}}, "did you mean depth"),
        ({"over": {"depth": "8..2"}}, "lower end first"),
        ({"over": {"depth": "1..2..3"}}, "LOW..HIGH"),
        ({"over": {"depth": "2..500"}}, "from 1 to 100"),
        ({"over": {"depth": "2-8"}}, "whole number"),
        ({"over": {"validation": None}}, "no usual range"),
        ({"over": {"forest.trees": None}}, "not among the methods"),
        ({"over": {"depth": None}, "settings": {"depth": 3}}, "both fixed and searched"),
        ({"over": {"depth": None}, "start": {"rounds": 3}}, "not searched"),
        ({"over": {"preparation": "default,nothing"}}, "no preparation is called"),
        ({"search": "grid"}, "no search 'grid'"),
        ({"search": "de", "batch": 1}, "at least 2"),
        ({"sample": 0.0}, "above 0"),
        ({"folds": 1}, "at least 2 folds"),
    ],
)
def test_a_bad_plan_names_its_fault(changes, cause):
    with pytest.raises(QwardenError, match=cause):
        Plan(methods=("xgboost",)).changed(**changes).checked()
