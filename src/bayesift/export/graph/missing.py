"""Missing values integrated out of Gaussians, as in `compute.integrate_missing`.

With precision P, missing features m and g = (P (x - mean))[m], the integral adds g' inv(P[m, m]) g
/ 2 - log det(P[m, m]) / 2. A loop eliminates one of them at a time, for all the rows that have any.
"""

import numpy as np
from onnx import GraphProto, TensorProto

from bayesift.export.graph.nodes import DOUBLE, TRUTH, Graph, Value, declare
from bayesift.export.tensor import Tensor
from bayesift.forms.gaussians import Gaussians

END = 2**62  # of a slice that runs to the end of its axis


def integrate(form: Gaussians, points: Tensor, missing: Tensor) -> Tensor:
    assert isinstance(points, Value) and isinstance(missing, Value)
    graph, counts, classes = points.graph, missing.reduce("+"), len(form.means)
    graph.widest = max(graph.widest, len(form.inner_precisions()) * len(form.features) * 4)
    zeros = (counts * 0).unary("real") + np.zeros(classes)
    most = graph.add("Cast", graph.add("ReduceMax", counts.name), to=TensorProto.INT64)

    some, none = graph.inner(), graph.inner()
    rows = some.add("Squeeze", some.add("NonZero", counts.name), [0])
    chosen = [
        some.add("Transpose", some.add("Gather", v.name, rows, axis=1)) for v in (points, missing)
    ]
    added = _integrals(some, form, chosen[0], chosen[1], most)
    placed = some.add(
        "ScatterND", some.add("Transpose", zeros.name), some.add("Unsqueeze", rows, [1]), added
    )
    results = some.add("Transpose", placed), none.add("Identity", zeros.name)
    name = graph.add(
        "If",
        graph.add("Greater", most, 0),
        then_branch=some.finish([], [declare(results[0], DOUBLE)]),
        else_branch=none.finish([], [declare(results[1], DOUBLE)]),
    )
    return Value(graph, name, (classes,), DOUBLE)


def _integrals(graph: Graph, form: Gaussians, points: str, missing: str, most: str) -> str:
    """Rows x classes, from rows x features. A unit matrix pads rows with fewer missing.

    P is left @ basis' + I * outside, so that a wide model needs no features x features array.
    """
    add, width = graph.add, len(form.features)
    if form.basis is None:
        basis, left, outside = np.eye(width), form.precisions(), 0.0
    else:
        outside = 1 / form.outside
        basis = form.basis
        left = basis @ (form.inner_precisions() - outside * np.eye(basis.shape[1]))
    real, positions = graph.several(2, "TopK", add("Cast", missing, to=DOUBLE), most)
    column = add("Unsqueeze", real, [2])
    lines = add("Mul", add("Gather", left, positions, axis=1), column)  # class, row, missing, rank
    spanned = graph.constant(basis)
    # No Transpose may feed a MatMul: ONNX Runtime up to 1.25 fuses them, for single precision only.
    across = add("Transpose", add("Gather", spanned, positions), perm=[0, 2, 1])
    across = add("Mul", across, add("Unsqueeze", real, [1]))
    points = add("Mul", points, add("Sub", 1.0, add("Cast", missing, to=DOUBLE)))
    unit = add("EyeLike", add("Expand", 0.0, add("Concat", most, most, axis=0)))
    diagonal = add("Add", add("Mul", column, outside), add("Sub", 1.0, column))
    matrix = add("Add", add("MatMul", lines, across), add("Mul", diagonal, unit))
    projected = add("Unsqueeze", add("MatMul", points, spanned), [2])
    pulls = add("Unsqueeze", add("Mul", add("Gather", form.pulls, positions, axis=1), real), [3])
    slopes = add("Sub", add("MatMul", lines, projected), pulls)
    start = add("Mul", add("Slice", slopes, [0], [1], [2]), 0.0)
    body = _elimination(graph.inner())
    *_, total = graph.several(
        3, "Loop", add("Squeeze", most), True, matrix, slopes, start, body=body
    )
    return add("Transpose", add("Squeeze", add("Mul", total, 0.5), [2, 3]))


def _elimination(graph: Graph) -> GraphProto:
    """One step, after which the matrix has a row and a column less."""
    add = graph.add
    step, going, matrix, slopes, total = (next(graph.names) for _ in range(5))
    pivot = add("Max", add("Slice", matrix, [0, 0], [1, 1], [2, 3]), 1e-100)
    factors = add("Div", add("Slice", matrix, [1, 0], [END, 1], [2, 3]), pivot)
    top, first = add("Slice", matrix, [0, 1], [1, END], [2, 3]), add("Slice", slopes, [0], [1], [2])
    gain = add("Sub", add("Div", add("Mul", first, first), pivot), add("Log", pivot))
    results = (
        add("Sub", add("Slice", matrix, [1, 1], [END, END], [2, 3]), add("Mul", factors, top)),
        add("Sub", add("Slice", slopes, [1], [END], [2]), add("Mul", factors, first)),
        add("Add", total, gain),
    )
    inputs = [declare(step, TensorProto.INT64, []), declare(going, TRUTH, [])]
    inputs += [declare(name, DOUBLE, [None] * 4) for name in (matrix, slopes, total)]
    outputs = [declare(add("Identity", going), TRUTH, [])]
    return graph.finish(inputs, outputs + [declare(name, DOUBLE, [None] * 4) for name in results])
