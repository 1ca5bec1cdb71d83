"""A fitted model as a graph of standard ONNX operators."""

import json
from typing import Any

import numpy as np

from bayesift import __version__
from bayesift.arrays import Array
from bayesift.errors import missing_extra

try:
    from onnx import ModelProto, TensorProto, ValueInfoProto, helper
except ImportError:
    raise missing_extra("export", "Export to ONNX") from None

from bayesift.export.graph.levels import level_slots, missing_text
from bayesift.export.graph.missing import integrate
from bayesift.export.graph.nodes import DOUBLE, INTEGER, TEXT, Graph, Value, declare
from bayesift.export.scoring import policy_of, score
from bayesift.export.spelling import UNCLEAR
from bayesift.export.tensor import Tensor, TensorBlock, concatenated
from bayesift.model.costs import Costs
from bayesift.model.decision import Policy
from bayesift.model.priors import Priors
from bayesift.table.block import PIECE
from bayesift.table.schema import Schema

OPSETS = {"": 20, "ai.onnx.ml": 2}
IR_VERSION = 9


def to_onnx(model: Any, *, priors: Priors = None, costs: Costs = None) -> ModelProto:
    """The model as an `onnx.ModelProto`, in double precision.

    Parameters
    ----------
    model : fitted bayesift classifier
        Any but `LocalNaiveBayes`. Its imputation, scaling and calibration are included.
    priors : mapping by class, sequence in class order, "equal" or None
        The classes' shares where the model is used, as in `decide`.
    costs : mapping from (truth, decision) to a cost, matrix with the truth in rows, or None
        The prediction then has the least expected cost, as in `decide`.

    Returns
    -------
    onnx.ModelProto
        The inputs are `numbers` (doubles, NaN for a missing value) and `categories` (text), each
        rows x columns and each there only if the model has such columns. The outputs are
        `prediction`, `probabilities` and `reason`, which is empty for a row that was scored. The
        metadata lists the `numbers`, `categories` and `classes` as JSON, and gives the text that
        stands for a `missing` category.

    Examples
    --------
    >>> import bayesift as bs
    >>> model = bs.NaiveBayes().fit([[0.1], [0.3], [2.0], [2.4]], ["a", "a", "b", "b"])
    >>> [given.name for given in bs.to_onnx(model).graph.input]
    ['numbers']
    """
    policy, graph = policy_of(model, priors, costs), Graph()
    schema, classes = policy.model.schema, policy.model.classes
    missing = missing_text(level for levels in schema.levels for level in levels or ())
    inputs, encoded = _inputs(graph, schema, missing)
    probabilities, decision, fault = _in_pieces(graph, policy, encoded)
    labels, kind = _labels(classes)
    results: dict[str, tuple[str, int, list[int | str]]] = {
        "prediction": (graph.add("Gather", labels, decision), kind, ["rows"]),
        "probabilities": (probabilities, DOUBLE, ["rows", len(classes)]),
        "reason": (graph.add("Gather", _reasons(schema), fault), TEXT, ["rows"]),
    }
    graph.nodes += [helper.make_node("Identity", [out[0]], [name]) for name, out in results.items()]
    made = helper.make_model(
        graph.finish(inputs, [declare(name, *out[1:]) for name, out in results.items()]),
        opset_imports=[helper.make_opsetid(*pair) for pair in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="bayesift",
        producer_version=__version__,
    )
    lists = {"numbers": schema.numeric, "categories": schema.categorical}
    facts = {key: json.dumps([schema.names[at] for at in ats]) for key, ats in lists.items()}
    facts |= {
        "classes": json.dumps(classes.tolist(), default=str),
        "missing": missing,
        "gap": missing,  # the same text, under the key that deployed scorers read
    }
    helper.set_model_props(made, facts)
    return made


def _inputs(
    graph: Graph, schema: Schema, missing: str
) -> tuple[list[ValueInfoProto], dict[int, str]]:
    """What the graph is given, and by their type the rows x columns of numbers and of levels."""
    inputs, encoded = [], {}
    if schema.numeric:
        inputs.append(declare("numbers", DOUBLE, ["rows", len(schema.numeric)]))
        encoded[DOUBLE] = "numbers"
    if schema.categorical:
        inputs.append(declare("categories", TEXT, ["rows", len(schema.categorical)]))
        columns = []
        for slot, at in enumerate(schema.categorical):
            texts = graph.add("Gather", "categories", slot, axis=1)
            slots = level_slots(graph, texts, schema.levels[at] or (), schema.markers, missing)
            columns.append(graph.add("Unsqueeze", slots, [1]))
        encoded[INTEGER] = graph.add("Concat", *columns, axis=1)
    return inputs, encoded


def _in_pieces(graph: Graph, policy: Policy, encoded: dict[int, str]) -> list[str]:
    """Score a cache-sized piece of rows at a time, so that memory stays in step with the input."""
    add, body, schema = graph.add, graph.inner(), policy.model.schema
    widths = {DOUBLE: len(schema.numeric), INTEGER: len(schema.categorical)}
    given = [declare(next(graph.names), kind, [None, widths[kind]]) for kind in encoded]
    values = {
        kind: Value(body, body.add("Transpose", piece.name), (widths[kind],), kind)
        for kind, piece in zip(encoded, given, strict=True)
    }
    outputs = _score_piece(body, policy, values)
    rows = add("Shape", next(iter(encoded.values())), end=1)
    count = add("Add", add("Div", rows, max(PIECE // body.widest, 32)), 1)
    length = add("Max", add("Div", add("Add", rows, add("Sub", count, 1)), count), 1)
    padding = add("Concat", [0, 0], add("Sub", add("Mul", count, length), rows), [0], axis=0)
    pieces = [
        add(
            "Reshape",
            add("Pad", name, padding),
            add("Concat", count, length, [widths[kind]], axis=0),
        )
        for kind, name in encoded.items()
    ]
    scanned = graph.several(
        3, "Scan", *pieces, body=body.finish(given, outputs), num_scan_inputs=len(pieces)
    )
    shapes = [-1, len(policy.model.classes)], [-1], [-1]
    return [
        add("Slice", add("Reshape", *pair), [0], rows) for pair in zip(scanned, shapes, strict=True)
    ]


def _score_piece(graph: Graph, policy: Policy, values: dict[int, Value]) -> list[ValueInfoProto]:
    """The probabilities, the decision, and 1 + the position of a column at fault, or 0."""
    faults: list[Tensor] = []
    if (numbers := values.get(DOUBLE)) is not None:
        faults.append(
            Value(graph, graph.add("IsInf", numbers.name), numbers.shape, TensorProto.BOOL)
        )
    if (levels := values.get(INTEGER)) is not None:
        faults.append(levels.equals(UNCLEAR))
    flags = concatenated(faults).unary("count")
    fault = (flags * np.arange(1, flags.shape[0] + 1)).reduce("max")
    none = (fault * 0).reshape(1)
    zero = none.unary("real")
    rows = TensorBlock(numbers or zero, (levels or none[[]]).at_least(0), zero.reshape(), integrate)
    with np.errstate(over="ignore"):
        probabilities, decision = score(policy, rows)
    probabilities = probabilities + (fault > 0).where(np.nan, 0.0)
    decision = (fault > 0).where(len(policy.model.classes), decision)
    assert isinstance(probabilities, Value) and isinstance(decision, Value)
    assert isinstance(fault, Value)
    return [
        declare(graph.add("Transpose", probabilities.name), DOUBLE, [None, *probabilities.shape]),
        declare(decision.name, INTEGER, [None]),
        declare(graph.add("Identity", fault.name), INTEGER, [None]),
    ]


def _labels(classes: Array) -> tuple[Array, int]:
    """The classes, and last what stands for no answer, which is none of them."""
    labels = classes.tolist()
    if all(isinstance(label, int) and abs(label) < 2**63 for label in labels):
        return np.array([*labels, min(0, *labels) - 1], np.int64), TensorProto.INT64
    if all(isinstance(label, float) for label in labels):
        return np.array([*labels, np.nan]), DOUBLE
    texts = list(map(str, labels))
    return np.array([*texts, missing_text(texts)], object), TEXT


def _reasons(schema: Schema) -> Array:
    reasons = [f"{schema.names[at]} is not a finite number" for at in schema.numeric]
    reasons += [
        f"{schema.names[at]} may be another spelling of a level, or a missing value"
        for at in schema.categorical
    ]
    return np.array(["", *reasons], object)
