"""Progress bars and Ctrl-C. A job here waits for its signal, so nothing hangs on timing."""

import io
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from rich.console import Console
from tables import mixed

import bayesift as bs
from bayesift import progress
from bayesift.cli import main, progress_bars
from bayesift.cli.progress_bars import ProgressBars

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")

# A fit that has begun to write, and whose main thread, like one in a kernel, takes no signal.
ENDLESS_FIT = """
import signal, threading
from bayesift import atomic, cli
from bayesift.fitting import pipeline

def train(*_):
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    with atomic.replacing("m.bayes") as file, atomic.scratch_folder(file.parent) as folder:
        (folder / "part").touch()
        print("ready", flush=True)
        threading.Event().wait()

pipeline.train = train
cli.main()
"""


@contextmanager
def endless_fit(folder, stderr):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_FIT, *("fit", "--example", "wine", "-o", "m.bayes")],
        cwd=folder,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=stderr,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline() == b"ready\n"
            yield child
        finally:
            child.kill()


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_command_whose_main_thread_is_in_native_code(name, tmp_path):
    (tmp_path / "m.bayes").write_text("before")
    with endless_fit(tmp_path, subprocess.PIPE) as child:
        assert len(list(tmp_path.iterdir())) == 3
        child.send_signal(number := getattr(signal, name))
        _, told = child.communicate(timeout=300)
    assert child.returncode == 128 + number
    assert told.splitlines()[-1] == b"Stopped."
    assert b"Traceback" not in told
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


@posix
def test_a_bar_moves_on_a_terminal_though_the_work_reports_nothing(tmp_path):
    ours, theirs = os.openpty()
    with endless_fit(tmp_path, theirs) as child, os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        shown = b""
        while len({line for line in shown.split(b"\r")[:-1] if b"Fitting auto" in line}) < 3:
            shown += terminal.read(4096)
        child.send_signal(signal.SIGINT)
        assert child.wait(300) == 130


def test_no_bar_is_drawn_where_standard_error_is_no_terminal(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(progress_bars, "PATIENCE", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "--example", "wine", "-o", str(tmp_path / "m.bayes")])
    told = capsys.readouterr().err
    assert "Fitting" not in told
    assert "\x1b" not in told


def test_each_long_task_has_a_line(monkeypatch):
    monkeypatch.setattr(progress_bars, "PATIENCE", 0)
    bars, console = ProgressBars(), Console(file=io.StringIO(), width=100)
    with bars.watch("Folds [bold]", 8) as outer, bars.watch("Rows", None) as inner:
        outer(2)
        inner(1500)
        with bars.watch("Done", 1):
            pass
        console.print(bars.lines())
    folds, rows = console.file.getvalue().splitlines()
    assert folds.startswith("Folds [bold]")
    assert "25%" in folds
    assert "1,500" in rows


@contextmanager
def watching(on_step):
    @contextmanager
    def watch(title, total):
        yield lambda steps: on_step(title, total, steps)

    token = progress.watcher.set(watch)
    try:
        yield
    finally:
        progress.watcher.reset(token)


def test_a_fit_in_memory_reports_its_steps():
    X, y = mixed()
    steps = {}
    with watching(lambda title, total, more: steps.setdefault((title, total), []).append(more)):
        bs.AutoBayes(impute="bagged").fit(X, y)
    done = {title: (sum(each), total) for (title, total), each in steps.items()}
    assert done["Growing trees to impute by"] == (X.width, X.width)
    components, total = done["Fitting the components"]
    assert components == total - 1  # the last step is their stacking


def test_an_interrupted_fit_leaves_the_estimator_as_it_was():
    X, y = mixed()
    model = bs.AutoBayes().fit(X, y)
    expected = model.predict_proba(X)

    def interrupt(*_):
        raise KeyboardInterrupt

    with watching(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(X[:100], y[:100])
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)
