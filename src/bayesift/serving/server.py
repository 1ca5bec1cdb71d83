"""The listening socket, and Uvicorn on it."""

import gc
import socket
import warnings
from collections.abc import Callable
from urllib.parse import quote

import uvicorn

from bayesift.errors import InputError
from bayesift.serving.answering import Answerer
from bayesift.serving.application import application
from bayesift.serving.guard import is_loopback, token_for

GRACE_SECONDS = 5  # bounds the wait for open requests, once the server is told to stop


def run(
    answerer: Answerer,
    host: str,
    port: int,
    token: str | None,
    most_bytes: int,
    announce: Callable[[str], None],
) -> None:
    """Serve until a signal comes. The address is announced once requests can be answered."""
    token = token_for(host, token)
    warnings.simplefilter("ignore")  # one may quote a row
    app = application(answerer, host, token, most_bytes)
    gc.freeze()  # searching all that was imported would pause a request
    with _listen(host, port) as listener:
        announce(greeting(host, listener.getsockname()[1], token))
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def greeting(host: str, port: int, token: str | None) -> str:
    """The token follows a #, which a browser sends to no server and no log."""
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    address = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
    lines = [f"Serving at {address}{f'#token={quote(token)}' if token else ''}"]
    if token:
        lines.append(f"Programs send the header Authorization: Bearer {token}")
    if not is_loopback(host):
        lines.append("HTTP is not encrypted. Beyond a trusted network, put HTTPS in front of it.")
    return "\n".join([*lines, "Press Ctrl-C to stop."])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --port or --host."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
