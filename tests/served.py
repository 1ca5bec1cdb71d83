"""A seeded table with Chinese names and risky text, and a real server on loopback."""

import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl

MARKUP = "<img src=x onerror=document.title=1>"


def patients(rows=400, seed=0):
    random = np.random.default_rng(seed)
    ill = random.random(rows) < 0.35
    return pl.DataFrame(
        {
            "patient_id": [f"P{seed}{at:05}" for at in range(rows)],
            "年龄": (random.normal(48, 12, rows) + 9 * ill).round(),
            "血糖": (random.normal(5.4, 0.8, rows) + 1.5 * ill).round(1),
            "吸烟": np.where(random.random(rows) < 0.2 + 0.3 * ill, "是", "否"),
            MARKUP: random.choice([MARKUP, "=1+1"], rows),
            "诊断": np.where(ill, "糖尿病", "健康"),
        }
    )


@contextmanager
def server(model, *options):
    """`bayesift serve` on a free port. Once it has stopped, `log` has all else that it wrote."""
    command = [sys.executable, "-m", "bayesift", "serve", str(model), "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            line = next(line for line in process.stdout if line.startswith("Serving at"))
            yield (running := SimpleNamespace(address=line.split()[-1], log=None))
        finally:
            process.terminate()
            log = process.stdout.read()  # ends once the workers have gone too
        running.log = log
