"""The routes of the page and of the API."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from starlette.requests import ClientDisconnect

from bayesift import __version__
from bayesift.errors import InputError, TooLarge
from bayesift.serving import parameters
from bayesift.serving.answering import Answerer, Asked, Upload, predictor_for
from bayesift.serving.description import describe, row_schema
from bayesift.serving.guard import Guard
from bayesift.serving.workers import Workers, too_large

SHORT_BYTES = 2**15  # bounds a request that the server's own process answers
MOST_UPLOADS = 4  # bounds the longer requests that are held in memory; others wait unread
STALL_SECONDS = 60  # bounds the pause in an upload, which keeps those others waiting
NOTICE_BYTES = 3000  # bounds their header, which a proxy may hold to 4 kB
JSON = "application/json"
PAGE_FILES = {"/": "html", "/page.css": "css", "/page.js": "js"}
MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
PAGE_HEADERS = HEADERS | {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}


class Service:
    """The endpoints for one model. They keep nothing from one request to the next."""

    def __init__(self, answerer: Answerer, most_bytes: int) -> None:
        self.answerer, self.most_bytes = answerer, most_bytes
        rates = {name: answerer.settings.get(name) for name in ("error_rate", "unknown_rate")}
        policy = predictor_for(answerer, Asked()).policy
        self.facts = describe(policy) | rates | {"most_bytes": most_bytes}
        self.workers, self.uploads = Workers(answerer, most_bytes), asyncio.Semaphore(MOST_UPLOADS)

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        self.workers.start()
        try:
            yield
        finally:
            self.workers.stop()

    async def predict(self, request: Request) -> Response:
        """Classify a list of rows. Each answer has the columns of `bayesift predict`, and the
        header Bayesift-Notices has any notices, as a JSON list."""
        asked = Asked(**parameters.parse(request.query_params, parameters.OF_ROWS))
        async with self._body(request) as body:
            if len(body) > SHORT_BYTES:
                answers, notices = await self.workers.run(Answerer.rows, body, asked)
            elif asked.explain:
                answers, notices = await asyncio.to_thread(self.answerer.rows, body, asked)
            else:
                answers, notices = self.answerer.rows(body, asked)
        return Response(answers, headers=_with_notices(notices), media_type=JSON)

    async def predict_file(self, request: Request) -> Response:
        """Classify the rows of a CSV file or a workbook, which is the request's whole body."""
        given = parameters.parse(request.query_params, parameters.OF_FILES)
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError("Send the file itself as the body, as curl --data-binary @FILE does.")
        asked = Asked(**{name: given.pop(name) for name in Asked._fields if name in given})
        name, ending = given.pop("name", "the file"), given.pop("format", "csv")
        async with self._body(request) as body:
            upload = Upload(name, body, given)
            if ending == "preview":
                preview = await self.workers.run(Answerer.preview, upload, asked)
                return JSONResponse(preview, headers=HEADERS)
            with TemporaryDirectory(prefix="bayesift-") as folder:  # goes even if a worker dies
                path = Path(folder, f"answers.{ending}")
                notices = await self.workers.run(Answerer.write, upload, asked, path)
                content = await asyncio.to_thread(path.read_bytes)
        saving = {"Content-Disposition": f"attachment; filename={path.name}"}
        return Response(content, 200, _with_notices(notices) | saving, MEDIA_TYPES[ending])

    async def model(self) -> Response:
        """What the model predicts, from which columns, and its recall on held-out rows."""
        return JSONResponse(self.facts, headers=HEADERS)

    async def health(self) -> dict[str, str]:
        """Answers once the model is loaded. It needs no token."""
        return {"status": "ok"}

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytes]:
        """A long one waits for its turn among the uploads, and keeps it until it is answered. It is
        refused by its declared length, or else as soon as it has grown past the limit."""
        if int(request.headers.get("content-length", 0)) > self.most_bytes:
            raise too_large(self.most_bytes)
        body, pieces = bytearray(), request.stream()
        async for piece in pieces:
            body += piece
            if len(body) > min(SHORT_BYTES, self.most_bytes):
                break
        else:
            yield bytes(body)
            return
        async with self.uploads:
            while len(body) <= self.most_bytes and (piece := await _next_piece(pieces)):
                body += piece
            if len(body) > self.most_bytes:
                raise too_large(self.most_bytes)
            whole, body = bytes(body), bytearray()
            yield whole


async def _next_piece(pieces: AsyncIterator[bytes]) -> bytes:
    """Empty at the end of the body."""
    try:
        return await asyncio.wait_for(anext(pieces, b""), STALL_SECONDS)
    except TimeoutError:
        raise InputError(f"The upload paused for {STALL_SECONDS} seconds. Send it again.") from None


def application(answerer: Answerer, host: str, token: str | None, most_bytes: int) -> FastAPI:
    """For a server that will listen on `host`. The model's kernels are loaded on return."""
    service = Service(answerer, most_bytes)
    answerer.warm()
    # FastAPI's pages of documentation would load scripts from other hosts.
    app = FastAPI(
        title="bayesift",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=service.lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, host=host, token=token)
    app.add_exception_handler(InputError, _refuse)
    app.add_exception_handler(ClientDisconnect, _refuse)
    rows = {JSON: {"schema": {"type": "array", "items": row_schema(answerer.model)}}}
    file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    # A plain route answers, which spares each row FastAPI's injection. The next describes it.
    app.router.add_route("/predict", service.predict, ["POST"], include_in_schema=False)
    app.post("/predict", openapi_extra=_operation(rows, parameters.OF_ROWS))(service.predict)
    app.post("/predict/file", openapi_extra=_operation(file, parameters.OF_FILES))(
        service.predict_file
    )
    app.get("/model")(service.model)
    app.get("/health")(service.health)
    for path, ending in PAGE_FILES.items():
        app.get(path, include_in_schema=False)(_page_file(ending))
    return app


def _page_file(ending: str) -> Callable[[], Awaitable[Response]]:
    content = (files("bayesift.serving") / "page" / f"page.{ending}").read_bytes()

    async def send() -> Response:
        return Response(content, 200, PAGE_HEADERS, MEDIA_TYPES[ending])

    return send


def _operation(body: dict[str, Any], known: Mapping[str, parameters.Parameter]) -> dict[str, Any]:
    return {
        "parameters": parameters.described(known),
        "requestBody": {"required": True, "content": body},
        "responses": {
            "413": {"description": "The body is past the limit, packed or unpacked."},
            "422": {"description": "A mistake. `detail` gives the cause and the remedy."},
        },
    }


async def _refuse(_: Request, error: Exception) -> Response:
    status = 413 if isinstance(error, TooLarge) else 422
    return JSONResponse({"detail": str(error)}, status, HEADERS)


def _with_notices(notices: list[str]) -> dict[str, str]:
    kept = list(dict.fromkeys(notices))
    while len(kept) > 1 and len(json.dumps(kept)) > NOTICE_BYTES:
        kept.pop()
    return HEADERS | {"Bayesift-Notices": json.dumps(kept)} if kept else HEADERS
