"""Files that appear whole or not at all."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesift.errors import InputError

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_scratch: set[Path] = set()  # the scratch files and folders in use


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


def remove_scratch() -> None:
    """Remove every scratch file and folder, for a process that ends without unwinding."""
    for path in list(_scratch):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def _scratch_path(parent: Path, suffix: str = "") -> Iterator[Path]:
    """A new name. What is made under it is removed, even if a signal comes just as it is made."""
    _scratch.add(path := parent / f".bayesift-{os.urandom(6).hex()}{suffix}")
    try:
        yield path
    finally:
        _remove(path)
        _scratch.discard(path)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder, by default among the system's temporary files."""
    with _scratch_path(parent or Path(tempfile.gettempdir())) as folder:
        folder.mkdir(0o700)
        yield folder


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
    with unwinding_on_signals(resend=True), _scratch_path(target.parent, target.suffix) as scratch:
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
