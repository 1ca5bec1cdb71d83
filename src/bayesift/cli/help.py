"""A command's help, with its options under headings."""

from enum import StrEnum
from typing import Any

from typer.core import TyperCommand


class Purpose(StrEnum):
    """What an option is for. These are the headings of the help, in their order."""

    ARGUMENTS = "Arguments"
    DATA = "Data"
    MODEL = "Model"
    OUTPUT = "Output"
    SQL = "SQL"
    VALIDATION = "Validation"
    DECISIONS = "Decisions"
    COLUMNS = "Columns"
    FILES = "File layout, where it is guessed wrongly"
    STEPS = "Preprocessing, for any model"
    SETTINGS = "Settings of the classical models"
    SCORECARD = "Settings of the scorecard"
    OTHER = "Options"


class GroupedCommand(TyperCommand):
    """Shows each `rich_help_panel` in plain text, since importing Rich would slow the help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records: dict[str, list[tuple[str, str]]] = {purpose: [] for purpose in Purpose}
        for parameter in self.get_params(ctx):
            usual = Purpose.ARGUMENTS if parameter.param_type_name == "argument" else Purpose.OTHER
            if record := parameter.get_help_record(ctx):
                records[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for purpose, listed in records.items():
            if listed:
                with formatter.section(purpose):
                    formatter.write_dl(listed)
