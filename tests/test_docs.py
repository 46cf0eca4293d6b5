"""The manual's commands run, or at least parse, and its links lead somewhere."""

import os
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
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def follow(folder, *pages):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for page in pages:
        for language, code in blocks(ROOT / "docs" / page, "sh", "python"):
            runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
            done = subprocess.run(
                [*runner, code],
                cwd=folder,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{page}:\n{code}\n{done.stderr}"


def test_the_engineers_guide(tmp_path):
    follow(tmp_path, "engineers.md", "flows.md", "incidents.md")
    adapted = qwarden.scan(tmp_path / "office.pcap", model=tmp_path / "office.qw")
    assert {one.kind for one in adapted.incidents} == {
        "brute_force",
        "dns_tunnel",
        "port_scan",
        "syn_flood",
    }


def test_the_researchers_guide(tmp_path, data):
    for name in ("KDDTrain+_20Percent.txt", "KDDTest+.txt"):
        (tmp_path / name).symlink_to(data.resolve() / "tables/nsl-kdd" / f"{name}.gz")
    follow(tmp_path, "researchers.md")
    assert len((tmp_path / "verdicts.csv").read_text().splitlines()) == 1 + 22_544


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
