"""A fitted model as one SELECT."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesift.errors import InputError, listing, missing_extra, suggestion

try:
    from sqlglot import exp
except ImportError:
    raise missing_extra("export", "Export to SQL") from None

from bayesift.export.query.card import CardQuery
from bayesift.export.query.dialects import SqlDialect
from bayesift.export.query.engines import DIALECTS
from bayesift.export.query.expressions import Cell, Cells, Expression, Query, QueryTooLarge
from bayesift.export.query.inputs import SOURCE, Inputs
from bayesift.export.query.layers import MOST_COLUMNS, Layers, into_layers, reached
from bayesift.export.query.missing import Integrator
from bayesift.export.scoring import policy_of, score
from bayesift.export.tensor import TensorBlock
from bayesift.model.costs import Costs
from bayesift.model.decision import Policy
from bayesift.model.priors import Priors


def to_sql(
    model: Any,
    table: str | Sequence[str] = "samples",
    dialect: str = "duckdb",
    *,
    priors: Priors = None,
    costs: Costs = None,
    carry: str | Sequence[str] = (),
) -> str:
    """One SELECT that gives `prediction`, `p_<class>` and `reason` for each row of a table.

    A `Scorecard` also gives its `points` and reason codes, in a query with a line for each bin.

    Parameters
    ----------
    model : fitted bayesift classifier
        Any but `LocalNaiveBayes`. Its imputation, scaling and calibration are included.
    table : str or sequence of str, default "samples"
        The table or view to score. A text is split at its dots, as in "schema.name".
    dialect : {"duckdb", "postgres", "sqlite"}, default "duckdb"
        The engine that will run the query.
    priors : mapping by class, sequence in class order, "equal" or None
        The classes' shares where the model is used, as in `decide`.
    costs : mapping from (truth, decision) to a cost, matrix with the truth in rows, or None
        The prediction then has the least expected cost, as in `decide`.
    carry : str or sequence of str
        Columns, such as a key, that are copied to the front of the result.

    Returns
    -------
    str
        The query. A row that cannot be scored exactly gets NULLs and a `reason`.

    Examples
    --------
    >>> import bayesift as bs
    >>> model = bs.NaiveBayes().fit([[0.1], [0.3], [2.0], [2.4]], ["a", "a", "b", "b"])
    >>> bs.to_sql(model, table="samples", dialect="sqlite").startswith("WITH")
    True
    """
    if (engine := DIALECTS.get(str(dialect).lower())) is None:
        raise InputError(f"There is no dialect {dialect!r}. {suggestion(dialect, DIALECTS)}")
    path = table.split(".") if isinstance(table, str) else list(table)
    if not (0 < len(path) <= 3 and all(path)):
        raise InputError(f"table is {table!r}. Give a name, or schema.name.")
    policy, carried = policy_of(model, priors, costs), [carry] if isinstance(carry, str) else carry
    outputs = ["prediction", *(f"p_{label}" for label in policy.model.classes.tolist()), "reason"]
    if readable := CardQuery.of(policy, engine):
        outputs[-1:-1] = ["points", *readable.card.reason_names]
    taken = set(map(engine.same_name, outputs))
    names = [f"input_{name}" if engine.same_name(name) in taken else name for name in carried]
    _check_names(engine, [*names, *outputs], "The result would have")
    if readable:
        _check_names(engine, readable.card.names, "The model reads")
        return readable.text(".".join(map(engine.identifier, path)), carried, [*names, *outputs])
    layers = _layers(policy, engine, carried)
    return _statement(engine, path, layers, [*names, *outputs])


def _layers(policy: Policy, engine: SqlDialect, carry: Sequence[str]) -> Layers:
    query, integrator, schema = Query(engine), Integrator(), policy.model.schema
    if len(policy.model.classes) + len(carry) + 2 > MOST_COLUMNS:
        raise QueryTooLarge(f"over {MOST_COLUMNS:,} columns in its result")
    query.reserve(20 * len(schema.names))
    inputs = Inputs(query, schema)
    copies, nothing = [inputs.copy(name) for name in carry], inputs.add("CAST(NULL AS TEXT)")
    with np.errstate(over="ignore"):
        rows = TensorBlock(
            inputs.numbers, inputs.levels, Cells(query, 0.0), integrator, integrator.refuse
        )
        probabilities, decision = score(policy, rows)
    assert isinstance(probabilities, Cells) and isinstance(decision, Cells)
    outputs = [_label(query, decision.cells.item(), policy.model.classes.tolist())]
    outputs += [query.expression(cell) for cell in probabilities.cells]
    read = inputs.among(reached(outputs))
    _check_names(engine, [schema.names[at] for at in read], "The model reads")
    reason = _reason(query, inputs.refusals(read) + integrator.refusals, nothing)
    outputs = [
        query.expression("CASE WHEN ", reason, " IS NULL THEN ", output, " END")
        for output in outputs
    ]
    return into_layers(query, inputs.names, [*copies, *outputs, reason])


def _label(query: Query, decision: Cell, classes: list[Any]) -> Expression:
    parts: list[Cell] = []
    for at, label in enumerate(classes):
        plain = isinstance(label, int | float)
        parts += [f" WHEN {at} THEN ", label if plain else query.dialect.text(str(label))]
    return query.expression("CASE ", decision, *parts, " END")


def _reason(query: Query, refusals: list[tuple[Cell, str]], nothing: Expression) -> Expression:
    parts = [
        p for test, why in refusals for p in (" WHEN ", test, " THEN ", query.dialect.text(why))
    ]
    return query.expression("CASE", *parts, " END") if parts else nothing


def _check_names(engine: SqlDialect, names: Sequence[str], subject: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (key := engine.same_name(name)) in seen:
            raise InputError(
                f"{subject} the columns {listing([seen[key], name])}, which are one name to "
                f"{engine.title}. Rename one of them, or export to ONNX."
            )
        seen[key] = name


def _statement(engine: SqlDialect, path: list[str], layers: Layers, names: list[str]) -> str:
    """Each formula goes in as finished text: a node for each of its numbers would take seconds."""

    def formula(text: str, name: str) -> exp.Expression:
        return exp.Var(this=f"\n  {text} AS {name}")

    source = exp.Table(this=exp.Var(this=".".join(map(engine.identifier, path))))
    source.set("alias", exp.TableAlias(this=exp.to_identifier(SOURCE)))
    tables = []
    for at, layer in enumerate(layers.columns):
        columns = [
            exp.column(name) if text is None else formula(text, name) for name, text in layer
        ]
        select = engine.fenced(exp.Select(expressions=columns).from_(source, copy=False))
        source = exp.table_(f"bayesift_{at + 1}")
        tables.append((source.name, select))
    outputs = map(formula, layers.outputs, map(engine.identifier, names))
    final = exp.Select(expressions=list(outputs)).from_(source, copy=False)
    for name, select in tables:
        final.with_(name, as_=select, copy=False)
    return final.sql(engine.name, copy=False)
