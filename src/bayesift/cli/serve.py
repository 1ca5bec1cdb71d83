"""bayesift serve"""

import gc
from functools import partial
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from bayesift.atomic import unwinding_on_signals
from bayesift.cli.options import DecisionOptions, ModelFile, ThresholdOptions
from bayesift.cli.stopping import restore_signals
from bayesift.errors import missing_extra

TOKEN_HELP = "Require this token. Off loopback, one is made if none is given."
SERVING_GARBAGE_OBJECTS = 10_000  # between two searches for cycles, which may hold an upload


def serve(
    *,
    model: ModelFile,
    host: Annotated[str, Option(help="Where to listen.", metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free one.", metavar="N")] = 8000,
    token: Annotated[
        str | None, Option(help=TOKEN_HELP, metavar="TEXT", envvar="BAYESIFT_TOKEN")
    ] = None,
    max_upload: Annotated[
        float, Option(min=0.001, max=4000, help="Of a request, packed or unpacked.", metavar="MB")
    ] = 100,
    decisions: DecisionOptions,
    point: ThresholdOptions,
) -> None:
    """Serve a model as a web page and a JSON API."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("serve", "Serving a model")
    from bayesift.cli.settings import decision_settings
    from bayesift.model.file import read_model
    from bayesift.serving.answering import Answerer
    from bayesift.serving.server import run

    answerer = Answerer(read_model(model), decision_settings(decisions) | vars(point))
    restore_signals()
    gc.set_threshold(SERVING_GARBAGE_OBJECTS)
    with unwinding_on_signals():
        run(answerer, host, port, token, round(max_upload * 1e6), partial(print, flush=True))
