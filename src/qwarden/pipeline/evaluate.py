"""`evaluate`: a model against labelled inputs."""

from qwarden.detectors.model import Model
from qwarden.evaluation.scoring import Evaluation, evaluate_model
from qwarden.files import StrPath
from qwarden.pipeline.bundled import load_model
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.learning import labelled, options_for, protect
from qwarden.tables.dataset import Dataset
from qwarden.tables.options import ReadOptions


def evaluate(
    model: Model | StrPath,
    inputs: Inputs | Dataset,
    *,
    report: StrPath | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Judge the labelled rows and score the verdicts. `report` names an HTML file to write."""
    protect([report], [inputs], options, model)
    model = load_model(model)
    options = options_for([model.training.method], options)
    evaluation = evaluate_model(model, labelled(inputs, options))
    if report is not None:
        from qwarden.reports.evaluation import write_evaluation

        write_evaluation(report, evaluation)
    return evaluation
