"""What to search and how. The papers' searches are plans with names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from qwarden.detectors.fitting import checked_settings
from qwarden.errors import QwardenError
from qwarden.features.recipes import recipe_named
from qwarden.features.sampling import check_fraction
from qwarden.tables.dataset import Level
from qwarden.tuning.ranges import Choices, Range
from qwarden.tuning.search import Budget
from qwarden.tuning.searchers.catalog import entry_named
from qwarden.tuning.space import Space
from qwarden.tuning.trial import Measure

Sample = float | Literal["auto"]

BETWEEN_LAYERS = "outputs+1..inputs-1"  # Chen et al.'s range of widths, which depends on the data

_USUAL_TRIALS = 50
_USUAL_FOLDS = 5


@dataclass(frozen=True)
class Plan:
    """None leaves a choice to the searcher."""

    methods: tuple[str, ...] = ("warden",)
    search: str = "bayes"
    over: Mapping[str, Any] = field(default_factory=dict)  # setting: its range or choices
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that are fixed
    start: Mapping[str, Any] = field(default_factory=dict)
    classes: Level = "family"
    false_alarms: float | None = None
    measure: Measure = "macro_f1"
    sample: Sample | None = None  # the share of the rows that the search sees
    folds: int | None = None  # of the validation on all the rows; 0 for none
    batch: int | None = None
    iterations: int | None = None
    stop_early: bool = True
    seed: int = 0

    def checked(self) -> "Plan":
        """With the searcher's choices filled in. A bad plan is refused before any data is read."""
        on_sample = entry_named(self.search).on_sample
        if not self.methods:
            raise QwardenError("name at least one method to tune")
        if self.measure not in get_args(Measure):
            measures = ", ".join(get_args(Measure))
            raise QwardenError(f"the measure must be one of {measures}, not {self.measure!r}")
        if self.sample is not None and self.sample != "auto":
            check_fraction(self.sample)
        if self.folds and self.folds < 2:
            raise QwardenError(f"there must be at least 2 folds, or 0 for none, not {self.folds}")
        if self.batch is not None and self.batch < (least := 2 if self.search == "de" else 1):
            raise QwardenError(f"{self.search} needs a batch of at least {least}, not {self.batch}")
        space = self.space()
        for method, fixed in space.fixed.items():
            checked_settings(method, fixed, self.classes, self.false_alarms, self.seed)
        for _, name, values in space.dimensions:
            if name == "preparation" and isinstance(values, Choices):
                for recipe in values.values:
                    recipe_named(str(recipe))
        usual_folds = _USUAL_FOLDS if on_sample else 0
        return replace(
            self,
            sample=self.sample or ("auto" if on_sample else 1.0),
            folds=usual_folds if self.folds is None else self.folds,
        )

    def space(self, inputs: int = 0, outputs: int = 0) -> Space:
        between = Range(outputs + 1, max(inputs - 1, outputs + 1), whole=True)
        over = {name: between if x == BETWEEN_LAYERS else x for name, x in self.over.items()}
        return Space.of(self.methods, over, self.settings, self.start)

    def budget(self, seconds: float | None = None, trials: int | None = None) -> Budget:
        has_an_end = seconds is not None or trials is not None or self.iterations is not None
        return Budget(seconds, trials if has_an_end else _USUAL_TRIALS)

    def changed(self, **changes: Any) -> "Plan":
        """With the changes that are not None. Settings add to the plan's, and take precedence."""
        given = {name: value for name, value in changes.items() if value is not None}
        over, fixed, start = (dict(given.pop(part, {})) for part in ("over", "settings", "start"))
        return replace(
            self,
            over={name: x for name, x in self.over.items() if name not in fixed} | over,
            settings={name: x for name, x in self.settings.items() if name not in over} | fixed,
            start={name: x for name, x in self.start.items() if name not in fixed} | start,
            **given,
        )


def _chen(method: str, optimizer: str, learning_rate: float) -> Plan:
    """One hidden layer. The paper gives no number of epochs; 8 rounds are two of KDDTrain+."""
    layer = {"preparation": "chen", "depth": 1, "rounds": 8}
    return Plan(
        methods=(method,),
        search="de",
        over={"width": BETWEEN_LAYERS},
        settings=layer | {"optimizer": optimizer, "learning_rate": learning_rate},
        measure="accuracy",
        iterations=40,
    )


_DE_LSTM, _DE_DNN = _chen("lstm", "rmsprop", 0.05), _chen("mlp", "adam", 0.01)
_FUTURE_WORK = {"depth": "1..3", "learning_rate": "0.001..0.1", "activation": None}

PRESETS = {
    "de-lstm": _DE_LSTM,
    "de-dnn": _DE_DNN,
    "de-lstm-deep": _DE_LSTM.changed(over=_FUTURE_WORK),
    "de-dnn-deep": _DE_DNN.changed(over=_FUTURE_WORK),
    "bayes-dqn": Plan(
        methods=("dqn",),
        search="bayes",
        over={"gamma": "0..0.2", "epsilon": "0..0.2"},
        settings={"generated": 0},  # the thesis searches first, and adds its GAN afterwards
        measure="accuracy",
    ),
    "rl-xgboost": Plan(
        methods=("xgboost",),
        search="rl",
        over={
            "rounds": Range(2, 5000, whole=True, stride=1),
            "depth": Range(1, 100, whole=True, stride=1),
        },
        settings={"preparation": "ruensukont"},
        start={"rounds": 10, "depth": 2},
    ),
}


def preset_named(name: str) -> Plan:
    if name not in PRESETS:
        raise QwardenError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
