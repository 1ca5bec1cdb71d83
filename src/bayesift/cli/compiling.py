"""On a first run, a second process compiles the kernels that a fit will need last.

Numba compiles on one thread. The command compiles what it needs first, and finds the rest in the
cache that the two processes share. It does not depend on the helper, and never waits for it.
"""

import importlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

# Modules of `compute`, in the order in which the helper takes them.
LATE_MODULES = "boosting", "calibration_map", "oblivious_trees", "summing", "tallying", "gaussian"


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Start the helper when a kernel is first missing from the cache, and end it with the block."""
    from bayesift.compute import kernel
    from bayesift.compute.threads import cores

    with ExitStack() as stack:

        def start() -> None:
            kernel.on_cache_miss = None
            with suppress(OSError):
                if cores() > 1:
                    quiet = subprocess.DEVNULL
                    line = sys.executable, "-P", "-m", __name__
                    helper = subprocess.Popen(
                        line, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
                    )
                    stack.enter_context(helper)
                    stack.callback(helper.kill)

        kernel.on_cache_miss = start
        try:
            yield
        finally:
            kernel.on_cache_miss = None


def _end_with_parent() -> None:
    """Standard input closes however the command ends."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    from bayesift.compute.kernel import compile_module

    threading.Thread(target=_end_with_parent, daemon=True).start()
    for name in LATE_MODULES:
        compile_module(importlib.import_module(f"bayesift.compute.{name}"))
