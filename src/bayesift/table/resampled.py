"""A table's spectra at the wavelengths that a model knows."""

from bayesift.errors import tell_of
from bayesift.table.opening import Opened, open_columns
from bayesift.table.quantities import as_numbers
from bayesift.table.schema import Schema
from bayesift.table.wavelengths import resamplings


def resampled(source: Opened, schema: Schema) -> Opened:
    """The table itself, or one with the model's columns in place of rounded or shifted ones."""
    if not (changes := resamplings(schema, source.names)):
        return source
    columns = {name: source.column(at) for at, name in enumerate(source.names or ())}
    for change in changes:
        columns |= change.columns([as_numbers(columns.pop(name), name) for name in change.given])
        tell_of([change.notice])
    return open_columns(columns)
