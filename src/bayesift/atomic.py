"""Files that appear whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesift.errors import InputError

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def unwinding_on_signals(*, resend: bool = False) -> Iterator[None]:
    """Let SIGTERM and SIGHUP end the process by SystemExit, so that scratch files are removed.

    With `resend`, the signal then kills the process as it would have. One that is ignored, as under
    nohup, or that has a handler is left as it is. Only the main thread can take signals.
    """
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [each for each in STOP_SIGNALS if is_main and signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the cleaning short
            raise SystemExit(128 + number)

    for each in fatal:
        signal.signal(each, stop)
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
        if received and resend:
            signal.raise_signal(received[0])
        if received:  # native code may have turned the exception into another
            raise SystemExit(128 + received[0])


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder, which is removed even if a signal comes just as it is made."""
    folder = parent / f".bayesift-{os.urandom(6).hex()}"
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without error."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file inside it.")
    if target.exists() and not target.is_file():
        yield target  # a device or a pipe has no content to protect, and must not be replaced
        return
    target = target.resolve()
    scratch = target.with_name(f".bayesift-{os.urandom(6).hex()}{target.suffix}")
    with unwinding_on_signals(resend=True):
        try:
            scratch.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror or error}. "
                "Check that its folder exists, is writable and has room."
            ) from error
        finally:
            scratch.unlink(missing_ok=True)
