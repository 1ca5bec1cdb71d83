"""A fitted change to the rows, made before any evidence is taken."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Schema

# For each column, the table positions of those that it was derived from.
Sources = tuple[tuple[int, ...], ...]


class Step(Record, ABC):
    """A frozen dataclass of arrays that derives columns from columns.

    One that adds, drops or reorders columns overrides `output_schema` and `sources`.
    """

    @abstractmethod
    def apply(self, block: Block) -> Block:
        """The derived rows. The given block is left as it is, and the caller carries its texts."""

    @abstractmethod
    def is_valid(self, schema: Schema) -> bool:
        """Whether the arrays agree with each other and with the input's schema, as for a form."""

    @property
    def mixes_columns(self) -> bool:
        """Whether a column stays in its place but depends on others, so that its distribution
        cannot be had from those of the single columns."""
        return False

    @property
    def effort(self) -> int:
        """As `Form.effort`, for a step that runs in a kernel."""
        return 0

    def describe(self, schema: Schema) -> list[str]:
        """Sentences for `inspect`, given the input's schema."""
        return []

    def output_schema(self, schema: Schema) -> Schema:
        """The schema of the derived rows, given that of the input."""
        return schema

    def sources(self, schema: Schema) -> Sources:
        """For each derived column, the input columns whose values it stands for."""
        return tuple((at,) for at in range(len(schema.names)))


def schema_after(steps: Sequence[Step], schema: Schema) -> Schema:
    for step in steps:
        schema = step.output_schema(schema)
    return schema


def sources_after(steps: Sequence[Step], schema: Schema) -> Sources:
    """For each column that the steps end with, the columns of `schema` that it came from."""
    roots: Sources = tuple((at,) for at in range(len(schema.names)))
    for step in steps:
        merged = ({at for read in reads for at in roots[read]} for reads in step.sources(schema))
        roots, schema = tuple(tuple(sorted(each)) for each in merged), step.output_schema(schema)
    return roots
