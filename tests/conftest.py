import os
from pathlib import Path
from typing import NamedTuple

import pytest
from support import frames

from qwarden.cli.app import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the project."""
    folder = Path(os.environ.get("QWARDEN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set QWARDEN_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    """Run the `qwarden` command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def flows_of(tmp_path):
    """The flows and counts of a capture, given as its bytes or as a list of Ethernet frames."""

    def read(capture, **settings):
        path = tmp_path / "capture"
        path.write_bytes(capture if isinstance(capture, bytes) else frames.pcap(capture))
        return frames.read_flows(path, **settings)

    return read
