"""Ctrl-C, SIGTERM and SIGHUP end a command at once, wherever its threads are.

Python would run a handler only when the main thread left native code, and would then wait for the
other threads. Here a thread of its own wakes at the signal, tidies up and ends the process.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from bayesift.atomic import STOP_SIGNALS, remove_scratch

FAREWELL_SECONDS = 0.4  # bounds the wait for a terminal that is blocked, or held by another thread

_replaced: dict[int, Callable[..., object] | int | None] = {}


def stop_on_signals(clear_terminal: Callable[[], None]) -> None:
    """From now on, exit with status 128 + the signal. One that is ignored stays so."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def farewell() -> None:
        with suppress(OSError):  # after SIGHUP there is no terminal
            clear_terminal()
            os.write(2, b"Stopped.\n")

    def watch(_: socket.socket) -> None:
        """It holds the sender, which would otherwise be closed with the handlers."""
        while (number := receiver.recv(1)[0]) not in _replaced:
            pass
        (telling := threading.Thread(target=farewell, daemon=True)).start()
        telling.join(FAREWELL_SECONDS)
        remove_scratch()
        os._exit(128 + number)

    def wait(number: int, _: object) -> None:
        """The main thread must start nothing more, such as a scratch file."""
        sender.send(bytes([number]))
        watcher.join()

    (watcher := threading.Thread(target=watch, args=[sender], daemon=True)).start()
    signal.set_wakeup_fd(sender.fileno())
    for each in (signal.SIGINT, *STOP_SIGNALS):
        if signal.getsignal(each) != signal.SIG_IGN:
            _replaced[each] = signal.signal(each, wait)


def restore_signals() -> None:
    """Undo `stop_on_signals`, as the command ends, or for a server that has its own way to stop."""
    if _replaced:
        signal.set_wakeup_fd(-1)
    while _replaced:
        signal.signal(*_replaced.popitem())
