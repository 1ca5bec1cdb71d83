"""Who may ask: the checks of Host, Origin and token that every request passes first."""

import asyncio
import ipaddress
import logging
import re
import secrets
import traceback
from dataclasses import dataclass

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from bayesift.errors import InputError

# These hold nothing of the model. The page must load before it can ask for the token.
OPEN_PATHS = frozenset({"/", "/page.css", "/page.js", "/health"})
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\s:/@\[\]]+))(?::[0-9]+)?")

log = logging.getLogger("bayesift")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def token_for(host: str, given: str | None) -> str | None:
    """The token that a server on this address requires. Off loopback there always is one."""
    if given and not re.fullmatch(r"[A-Za-z0-9._~+/=-]+", given):
        raise InputError("--token has characters that a header cannot. Use letters and digits.")
    return given or (None if is_loopback(host) else secrets.token_urlsafe(24))


@dataclass(frozen=True)
class Guard:
    """Middleware for a server that listens on `host`.

    On loopback the Host must be loopback too, or a site could point its own name at 127.0.0.1 and
    read the answers. Elsewhere a machine has names that it cannot know, and the token guards it.
    """

    app: ASGIApp
    host: str
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refusal(scope, receive, send)
            return
        try:
            await self.app(scope, receive, send)
        except asyncio.CancelledError:  # by Uvicorn, which would print a traceback as it stops
            await _reply(503, "The server is stopping.")(scope, receive, send)
        except Exception as error:  # its message may quote a row, so only its place is logged
            place = traceback.extract_tb(error.__traceback__)[-1]
            log.error("%s at %s:%s", type(error).__name__, place.filename, place.lineno)
            await _reply(500, "The server failed on this request.")(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1").lower()
        name = _HOST.fullmatch(host)
        if not name or (is_loopback(self.host) and not is_loopback(name[1] or name[2])):
            return _reply(403, "The Host is not this server's. Use the address that it printed.")
        origin = headers.get(b"origin")
        own = f"http://{host}", f"https://{host}"
        if origin is not None and origin.decode("latin-1").lower() not in own:
            return _reply(403, "The Origin is another site's. Use this server's own page.")
        if self.token is None or scope["path"] in OPEN_PATHS:
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and secrets.compare_digest(given, self.token.encode()):
            return None
        reply = _reply(401, "The token is missing or wrong. Send Authorization: Bearer TOKEN.")
        reply.headers["WWW-Authenticate"] = "Bearer"
        return reply


def _reply(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status)
