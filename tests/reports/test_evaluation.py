import polars as pl
from support.browser import opened
from support.labelled import BRIEF, dataset, traffic

from qwarden.detectors.fitting import fit
from qwarden.pipeline.compare import compare
from qwarden.pipeline.evaluate import evaluate
from qwarden.tables.dataset import Dataset

HOSTILE = "<img src=x onerror=alert(1)>"


def test_the_evaluation_page_shows_the_counts_and_keeps_names_as_text(tmp_path):
    rows = traffic(1, benign=300, flood=70, tunnel=30)
    test = Dataset.of(rows.with_columns(pl.col("label").replace("tunnel", HOSTILE)))
    result = evaluate(fit(dataset(), settings=BRIEF["warden"]), test, report=tmp_path / "e.html")
    with opened(tmp_path / "e.html") as page:
        cells = page.locator(".confusion td").all_inner_texts()
        assert cells == [str(count) for row in result.confusion for count in row]
        assert HOSTILE in page.locator(".confusion th").all_inner_texts()
        assert page.locator("svg polyline").count() == 5  # three of thresholds, two of learning


def test_the_comparison_page_draws_each_method(tmp_path):
    compare(dataset(), methods=["forest"], folds=2, report=tmp_path / "c.html")
    with opened(tmp_path / "c.html") as page:
        assert page.locator(".legend").first.inner_text().split() == ["forest", "xgboost"]
        assert "majority" in page.locator("table").first.inner_text()


def test_rows_of_one_kind_get_a_page_without_curves(tmp_path):
    model = fit(dataset(), "xgboost", settings=BRIEF["xgboost"])
    evaluate(model, dataset(1, benign=50), report=tmp_path / "e.html")
    assert "<polyline" not in (tmp_path / "e.html").read_text()
