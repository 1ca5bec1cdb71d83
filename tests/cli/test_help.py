"""Help lists every option once, under a heading that says what it is for."""

import re
import subprocess
import sys

import pytest
from typer.main import get_command

from bayesift.cli import main
from bayesift.cli.application import COMMANDS, make_application


def sections(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    parts = re.split(r"^(\w.*):\n", capsys.readouterr().out, flags=re.MULTILINE)
    options = (re.findall(r"^  (?:-\w, )?(--[\w-]+)", part, re.MULTILINE) for part in parts[2::2])
    return dict(zip(parts[1::2], options, strict=True))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_stands_once_in_a_short_list(command, capsys):
    lists = sections(command, capsys).values()
    parameters = get_command(make_application()).commands[command].params
    names = [name for each in parameters for name in each.opts if name.startswith("--")]
    assert sorted(name for each in lists for name in each) == sorted([*names, "--help"])
    assert max(map(len, lists)) <= 10


def test_the_usual_options_come_first(capsys):
    listed = sections("evaluate", capsys)
    assert list(listed)[:4] == ["Arguments", "Data", "Model", "Output"]
    assert "--target" in listed["Data"]
    assert "--cv" in listed["Validation"]


def test_grouping_loads_no_heavy_library():
    script = (
        "import atexit, sys; from bayesift.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['fit', '--help'])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Decisions:" in run.stdout
    assert not {"rich", "numpy", "polars"} & set(run.stderr.split())
