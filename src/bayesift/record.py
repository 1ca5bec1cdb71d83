"""The values that a model file may hold, and the names that it stores them under."""

from collections.abc import Mapping
from typing import Any, ClassVar


class Record:
    """Base of frozen dataclasses whose fields are arrays, plain values and other records.

    A class that can be saved declares the `tag` that files know it by. A field is stored under
    its own name, unless `stored_as` gives another. Tags and stored names never change, so Python
    names are free to, as in
    ``class NewName(Form, tag="OldName", stored_as={"new_field": "old_field"})``.
    """

    BY_TAG: ClassVar[dict[str, type["Record"]]] = {}
    TAG: ClassVar[str | None] = None
    STORED_AS: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(
        cls, tag: str | None = None, stored_as: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        super().__init_subclass__(**options)
        cls.TAG, cls.STORED_AS = tag, {**cls.STORED_AS, **(stored_as or {})}
        if tag is not None and (first := Record.BY_TAG.setdefault(tag, cls)) is not cls:
            raise TypeError(f"{cls.__name__} and {first.__name__} both have the tag {tag!r}.")

    def __getstate__(self) -> dict[str, Any]:
        """A copy, since a Dask worker may pickle a record while a task caches a property in it."""
        return vars(self).copy()
