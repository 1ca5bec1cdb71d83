"""Bars on standard error for the tasks of `bayesift.progress`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from bayesift.progress import Advance
from bayesift.text import printable

PATIENCE = 0.7  # seconds before a task counts as long


@dataclass(eq=False)
class _Task:
    title: str
    total: float | None
    steps: list[float] = field(default_factory=list)  # any thread may append to it
    started: float = field(default_factory=time.monotonic)

    def cells(self) -> tuple[Any, ...]:
        """The title, the bar, how much is done and the time so far. With no total, it pulses."""
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        done, seconds = sum(self.steps), round(time.monotonic() - self.started)
        count = f"{min(done / self.total, 1):.0%}" if self.total else f"{done:,.0f}" * bool(done)
        bar = ProgressBar(self.total or None, done, width=30)
        return Text(printable(self.title)), bar, count, str(timedelta(seconds=seconds))


class ProgressBars:
    """A line for each open task that has proved long. A timer draws them, so that they also move
    while the work is in native code, and they are erased when the outermost task ends."""

    def __init__(self) -> None:
        self._tasks: list[_Task] = []
        self._timer: threading.Timer | None = None
        self._live: Any = None

    @contextmanager
    def watch(self, title: str, total: float | None) -> Iterator[Advance]:
        """A `progress.Watcher`."""
        self._tasks.append(task := _Task(title, total))
        if len(self._tasks) == 1:
            (timer := threading.Timer(PATIENCE, self._show)).start()
            self._timer = timer
        try:
            yield task.steps.append
        finally:
            self._tasks.remove(task)
            if not self._tasks:
                self.erase()

    def erase(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
        if self._live is not None:
            self._live.stop()

    def lines(self) -> Any:
        """The table that Rich draws."""
        from rich.table import Table

        table, latest = Table.grid(padding=(0, 1)), time.monotonic() - PATIENCE
        for justify in ("left", "left", "right", "right"):
            table.add_column(justify=justify, no_wrap=True)
        for task in [each for each in self._tasks if each.started <= latest]:
            table.add_row(*task.cells())
        return table

    def _show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, soft_wrap=True)  # notices pass through it as they are
        self._live = Live(
            console=console, transient=True, redirect_stdout=False, get_renderable=self.lines
        )
        self._live.start(refresh=True)
