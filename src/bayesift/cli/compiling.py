"""On a first run, a second process compiles the kernels that a fit will need last.

Numba compiles on one thread. The command compiles what it needs first, and finds the rest in the
cache that the two processes share. It waits for the helper's first module alone, which is slow to
compile, and compiles that too if the helper has ended without it.
"""

import importlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE

# The helper takes those that the command's models have imported, in this order.
LATE_MODULES = [
    f"bayesift.compute.{name}"
    for name in (
        *("boosting", "smoothing", "searching", "tallying", "backfitting"),
        *("scatter", "summing", "curves", "neighbours", "message_passing"),
    )
]


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Start the helper when a kernel is first missing from the cache, and end it with the block."""
    from bayesift.compute import kernel
    from bayesift.compute.threads import cores

    with ExitStack() as stack:

        def start() -> None:
            kernel.on_cache_miss = None
            late = [name for name in LATE_MODULES if name in sys.modules]
            with suppress(OSError):
                if late and cores() > 1:
                    line = sys.executable, "-P", "-m", __name__, *late
                    helper = stack.enter_context(
                        subprocess.Popen(line, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
                    )
                    stack.callback(helper.kill)
                    assert helper.stdout is not None
                    kernel.awaited[late[0]] = helper.stdout.readline

        kernel.on_cache_miss = start
        try:
            yield
        finally:
            kernel.on_cache_miss = None
            kernel.awaited.clear()


def _end_with_parent() -> None:
    """Standard input closes however the command ends."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    from bayesift.compute.kernel import compile_module

    threading.Thread(target=_end_with_parent, daemon=True).start()
    for name in sys.argv[1:]:
        compile_module(importlib.import_module(name))
        print(name, flush=True)
