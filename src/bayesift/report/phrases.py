"""Names, shares and notices as the report's sentences have them."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from bayesift.report.style import short

# A text as `repr` quotes it. An apostrophe within a word opens none.
QUOTATION = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def quoted(name: object) -> str:
    return f"“{short(name)}”"


def share(value: float) -> str:
    """A percentage that is 0 or 100 only when it is so exactly. A small one keeps two digits."""
    if 1e-12 < value < 1e-5:
        return "under 0.001%"
    if 1e-12 < value < 0.00995:
        return f"{100 * value:.2g}%"
    if 0.9995 <= value < 1 - 1e-12:
        return "over 99.9%"
    return f"{value:.1%}".replace("100.0%", "100%")


def subtitle(source: str | None, *facts: str) -> str:
    """The line under a title. A file's folder is no business of the reader's."""
    name = [short(PurePath(source).name, 70)] if source and source != "-" else []
    return " · ".join([*name, *facts])


def redacted(
    notices: Iterable[str], files: Iterable[str], public: Iterable[object], identifiers: bool
) -> list[str]:
    """A notice may quote a cell, which may name a person. Unless `identifiers` are wanted, only the
    `public` names stay quoted. The folders of the `files` never stay."""
    kept, told = set(map(repr, public)), list(notices)
    for path in files:
        told = [notice.replace(path, PurePath(path).name) for notice in told]

    def quotation(match: re.Match[str]) -> str:
        return match[0] if identifiers or match[0] in kept else "[a value]"

    return [QUOTATION.sub(quotation, notice) for notice in told]
