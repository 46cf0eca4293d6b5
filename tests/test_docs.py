"""The manual's commands run, or at least parse, and its links lead somewhere."""

import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import qwarden
from qwarden.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def run(language, code):
    runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [*runner, code], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{code}\n{done.stderr}"


def steps(*pages):
    return [block for page in pages for block in blocks(ROOT / "docs" / page, "sh", "python")]


def test_the_engineers_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in steps("engineers.md", "flows.md", "incidents.md"):
        run(language, code)
    adapted = qwarden.scan(tmp_path / "office.pcap", model=tmp_path / "office.qw")
    assert {one.kind for one in adapted.incidents} == {
        "brute_force",
        "dns_tunnel",
        "port_scan",
        "syn_flood",
    }


def kdd_rows(count, seed):
    """Made-up rows in NSL-KDD's layout, so that the guide runs with no download."""
    rng = random.Random(seed)
    for _ in range(count):
        label, level = rng.choice([("normal", 0), ("normal", 0), ("neptune", 3), ("satan", 6)])
        amounts = ",".join(f"{level + 4 * rng.random():.2f}" for _ in range(37))
        yield f"0,tcp,http,SF,{amounts},{label},21\n"


def test_the_researchers_guide(cli, tmp_path, monkeypatch):
    """Its commands run in this process, so that JAX is loaded once and not for each of them."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["KDDTrain+_20Percent.txt", "KDDTest+.txt"]):
        (tmp_path / name).write_text("".join(kdd_rows(400, seed)))
    for language, code in steps("researchers.md"):
        for part in filter(None, re.split(r"^(qwarden .*)\n", code, flags=re.MULTILINE)):
            if part.startswith("qwarden "):
                outcome = cli(*shlex.split(part)[1:])
                assert outcome.status == 0, f"{part}\n{outcome.err}"
            else:
                run(language, part)
    assert len((tmp_path / "verdicts.csv").read_text().splitlines()) == 1 + 400
    assert qwarden.evaluate(tmp_path / "tuned.qw", tmp_path / "KDDTest+.txt").macro_f1 > 0.95
    own = qwarden.scan(tmp_path / "office.pcap", model=tmp_path / "office.qw")
    assert {"intruder", "c2_beacon", "syn_flood"} <= {one.kind for one in own.incidents}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_only_options_that_exist(cli, page):
    assert cli("--help").status == 0  # which also loads the commands
    for _, code in blocks(page, "sh", "text"):
        for line in re.findall(r"^qwarden (.*)", code.replace("\\\n", " "), re.MULTILINE):
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            known = {
                name for option in command.params for name in (*option.opts, *option.secondary_opts)
            }
            assert {word for word in words if re.match(r"--?[a-z]", word)} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in {
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            }, target


def test_every_exported_name_can_be_imported():
    assert all(callable(getattr(qwarden, name)) for name in qwarden.__all__)
