import json
import subprocess
import sys

import pytest
from support.browser import opened
from support.networks import ENTERPRISE, edited, monitoring


def test_listing_needs_no_argument_and_no_jax():
    script = (
        "import atexit, sys; from qwarden.cli.app import main;"
        "atexit.register(lambda: print('jax' in sys.modules, file=sys.stderr));"
        "main(['paths', 'list', '--json'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    listing = json.loads(done.stdout)
    assert done.stderr == "False\n"
    assert [len(path["steps"]) for path in listing["paths"]] == [4, 4]
    assert listing["paths"][0]["steps"][1]["seen"] == []
    assert [remedy["kind"] for remedy in listing["fix"]] == ["sensor"]


def test_an_example_is_a_description(cli, tmp_path):
    (file := tmp_path / "mine.toml").write_text(cli("paths", "example", "campus").out)
    assert cli("paths", "list", file) == cli("paths", "list", "campus")


def test_a_safe_network_says_so(cli, tmp_path):
    (file := tmp_path / "net.toml").write_text(edited(monitoring("Switch-1", "Server-1")))
    assert (
        cli("paths", "list", file).out == "Enterprise: No hidden path reaches a protected asset.\n"
    )


def test_a_list_cut_to_nothing_does_not_say_that_the_network_is_safe(cli):
    out = cli("paths", "list", "--max-length", 2).out
    assert "there may be more" in out
    assert "Monitor the link" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["list", "--limit", 0], "list 1 to 100,000 paths"),
        (["list", "absent.toml"], "absent.toml: No such file"),
        (["train", "--method", "dpdg"], "did you mean 'ddpg'?"),
        (["train", "--reward", "lavish"], "choose from fixed, dynamic, regret"),
        (["compare", "--runs", 0], "runs must be 1 or more"),
        (["score", "--eve", "eve.json"], "only for real input"),
        (["score", "--patience", "nan"], "patience"),
    ],
)
def test_bad_arguments_get_one_line(cli, arguments, complaint):
    done = cli("paths", *arguments)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert complaint in done.err


def test_the_description_is_never_overwritten(cli, tmp_path):
    (file := tmp_path / "net.toml").write_text(ENTERPRISE)
    assert cli("paths", "list", file, "--report", file).status == 1
    assert cli("paths", "train", file, "-o", file).status == 1
    assert file.read_text() == ENTERPRISE


def test_the_report_draws_the_paths_and_names_stay_text(cli, tmp_path):
    name = "<img src=x onerror=alert(1)>\\u001b[2J"
    text = ENTERPRISE.replace("devices.Server-4", 'devices."Server-4"').replace("Server-4", name)
    (file := tmp_path / "net.toml").write_text(text)
    done = cli("paths", "list", file, "--report", report := tmp_path / "paths.html")
    assert "\x1b" not in done.out
    with opened(report) as page:
        assert page.locator("img").count() == 0
        first = page.locator("details[open]")
        assert "<img src=x" in first.inner_text()
        assert sorted(first.locator(".step").all_text_contents()) == ["1, 4", "2, 4", "3", "3"]
        assert first.locator(".wire.tone-0").count() == 2
