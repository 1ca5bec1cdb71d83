"""Results on standard output, and notices on standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from bayesift import text
from bayesift.text import Section


def show(sections: Sequence[Section]) -> None:
    """The first section is the result. Output that is piped stays plain."""
    if not sys.stdout.isatty():
        print(text.plain(sections), flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    for at, section in enumerate(sections):
        if at:
            console.print()
        if isinstance(section, str):
            console.print(Text(text.printable(section), style="" if at else "bold"))
            continue
        styles = ["bold cyan"] * bool(section.title) + ["bold"] * any(section.header)
        for line in text.plain([section]).splitlines():
            console.print(Text(line, style=styles.pop(0) if styles else ""), soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(_as_json(value), indent=2, default=str), flush=True)


def _as_json(value: Any) -> Any:
    """JSON has no NaN, so what is undefined becomes null."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def tell(message: str) -> None:
    print(text.printable(message), file=sys.stderr, flush=True)
