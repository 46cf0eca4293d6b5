"""`evaluate`: a model against labelled inputs."""

from qwarden.detectors.model import Model
from qwarden.evaluation.scoring import Evaluation, evaluate_model
from qwarden.files import StrPath, check_outputs
from qwarden.pipeline.inputs import Inputs
from qwarden.pipeline.train import files_read, labelled, options_for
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
    check_outputs([report], [*files_read(inputs, options), *files_read(model, None)])
    model = model if isinstance(model, Model) else Model.load(model)
    options = options_for([model.training.method], options)
    evaluation = evaluate_model(model, labelled(inputs, options))
    if report is not None:
        from qwarden.reports.evaluation import write_evaluation

        write_evaluation(report, evaluation)
    return evaluation
