"""Compiling: in a helper process, and under Ctrl-C."""

import importlib
import os
import signal
import subprocess
import sys
import threading

import pytest

from bayesift.cli.compiling import LATE_MODULES
from bayesift.compute import kernel


def test_the_helper_takes_modules_that_have_kernels():
    for name in LATE_MODULES:
        assert kernel._loaders[importlib.import_module(name).__name__]


def test_a_first_run_starts_one_helper_and_ends_it_and_a_later_run_starts_none(tmp_path):
    script = """
import subprocess, numpy as np
from bayesift.cli.compiling import compiling_ahead
from bayesift.compute import scoring, summing, threads

class Helper(subprocess.Popen):
    def __init__(self, line, **options):
        super().__init__(line, **options)
        helpers.extend([self] * ("bayesift.cli.compiling" in line))

helpers, threads.cores, subprocess.Popen = [], lambda: 2, Helper
with compiling_ahead():
    assert scoring.count_infinite(np.array([1, np.inf])) == 1
    summing.weigh_cells(np.zeros(1, np.int32), np.ones(1), np.zeros(1), np.zeros(1))
    print([each.poll() for each in helpers])
assert all(each.poll() is not None for each in helpers)
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    for running in "[None]", "[]":
        line = sys.executable, "-c", script
        assert subprocess.check_output(line, env=settings, text=True).strip() == running


@pytest.mark.parametrize("helper_dies", [False, True])
def test_the_slowest_module_is_compiled_once_by_whichever_process_is_left(tmp_path, helper_dies):
    script = f"""
import subprocess, numpy as np
from bayesift.cli.compiling import compiling_ahead
from bayesift.compute import boosting, kernel, scoring, threads

class Helper(subprocess.Popen):
    def __init__(self, line, **options):
        super().__init__(line, **options)
        if {helper_dies} and "bayesift.cli.compiling" in line:
            self.kill()

threads.cores, subprocess.Popen, misses = lambda: 2, Helper, []
with compiling_ahead():
    scoring.count_infinite(np.ones(1))
    kernel.on_cache_miss = lambda: misses.append(1)
    kernel.compile_module(boosting)
print(bool(misses))
"""
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    compiled_here = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert compiled_here.strip() == str(helper_dies)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_comes_while_a_kernel_compiles_and_does_not_spoil_it(monkeypatch):
    interrupted, compilations = threading.Event(), []

    def compile_slowly(function):
        while not interrupted.wait(0.01):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        compilations.append(function)
        return function

    def interrupt_once(*_):
        if not interrupted.is_set():
            interrupted.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(kernel, "_compile", compile_slowly)
    double, before = kernel.kernel(lambda x: 2 * x), signal.signal(signal.SIGINT, interrupt_once)
    try:
        with pytest.raises(KeyboardInterrupt):
            double(1)
        assert double(2) == 4
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(compilations) == 1
