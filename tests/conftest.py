import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from bayesift.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference outputs, beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture
def shell(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder, and gives its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(line))
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def untempered(monkeypatch):
    """`tan`, `aode` and `grouped` keep their whole evidence, and so are distributions."""
    monkeypatch.setattr("bayesift.fitting.tempering.HeldOutEvidence.best_factor", lambda *_: 1.0)
