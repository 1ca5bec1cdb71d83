"""What bayesift raises and warns about, and the wording that its messages share."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class InputError(ValueError):
    """A mistake in a table, a setting or a file, which the user can mend. It is a `ValueError`.

    The message gives the cause and the remedy. The shell prints it and exits with status 2.
    """


class Reconsidered(InputError):
    """Later rows changed what a column is, after some of its rows had been handed out."""


class TooLarge(InputError):
    """A file is past a stated limit of size."""


class Notice(UserWarning):
    """A `UserWarning` of something that bayesift set aside, matched or assumed.

    `warnings.simplefilter("ignore", bayesift.Notice)` silences them all.
    """


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """This thread's notices go to a list. Catching warnings would mix those of all threads."""
    token = _collected.set(notices := list[str]())
    try:
        yield notices
    finally:
        _collected.reset(token)


def tell_of(notices: Iterable[str]) -> None:
    """Issue each as a `Notice`, from the line at which the user's program called bayesift."""
    if (collected := _collected.get()) is not None:
        collected.extend(notices)
        return
    for notice in notices:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("bayesift."):
            frame, level = frame.f_back, level + 1
        warnings.warn(notice, Notice, stacklevel=level)


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence with the choice nearest to a mistyped name, or else with the choices."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    near = get_close_matches(str(wrong).casefold(), by_folded, n=1)
    if near:
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), 15)}."


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the extra bayesift[{extra}]. In bayesift's source folder, run: "
        f'pip install ".[{extra}]"'
    )
