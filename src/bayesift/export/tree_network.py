"""The formula of a tree network: the sum-product algorithm, in logarithms."""

import numpy as np

from bayesift.arrays import Floats
from bayesift.export.tables import axis_slots, lookup
from bayesift.export.tensor import Tensor, TensorBlock, stacked
from bayesift.forms.tree_network import TreeNetwork

LEAST_LOG = -480.0  # its exponential times LEAST_SHARE does not underflow
# Bounds on a query that sums out: its operations, and the values of one node.
MOST_OPERATIONS, MOST_NODE_VALUES = 30_000, 250


def tree_network(form: TreeNetwork, rows: TensorBlock) -> Tensor:
    evidence, slots = lookup(form.links, rows), axis_slots(form.links.grid, rows)
    missing = slots.read([(~seen).astype(int) for seen in form.seen])
    inner = [node for node in form.order if form.children[node]]
    if rows.refuse and not _fits_a_query(form, inner):
        reason = "a missing value or a new level in a parent, in a model too large to sum it out"
        rows.refuse(missing[inner].reduce("+") > 0, reason)
        return evidence * form.strength
    messages: dict[int, Tensor] = {}
    for node in inner:
        logs = _log_belief(form, node, slots, missing, messages)
        top = logs.reduce("max")
        belief = (logs - top).at_least(LEAST_LOG).unary("exp")
        shares, parent = form.shares[node][form.seen[node]], form.parents[node]
        if parent < 0:
            total = (belief * shares[:, :, 0]).reduce("+").unary("log") + top
        else:
            given = np.where(form.seen[parent], shares, 1.0).transpose(2, 0, 1)
            total = (belief * slots[[parent]].read([given])[0]).reduce("+").unary("log") + top
            total = (missing[parent] > 0).where(0.0, total)
            messages[node] = _message(belief, shares[:, :, form.seen[parent]]) + top.reshape(-1, 1)
        evidence += (missing[node] > 0).where(total, 0.0)
    return evidence * form.strength


def _log_belief(
    form: TreeNetwork, node: int, slots: Tensor, missing: Tensor, messages: dict[int, Tensor]
) -> Tensor:
    """Seen slots x classes: the log likelihood of all that a row has below a missing node."""
    children, seen = form.children[node], form.seen[node]
    tables = [form.shares[child][:, :, seen].swapaxes(1, 2) for child in children]
    logs = slots[children].read([np.log(np.where(each > 0, each, 1.0)) for each in tables])
    belief = logs.reduce("+")
    for child in filter(messages.__contains__, children):
        belief += (missing[child] > 0).where(_transposed(messages[child]), 0.0)
    return belief


def _message(belief: Tensor, shares: Floats) -> Tensor:
    """Classes x the parent's seen slots: the log of the sum over the node's own."""
    by_class = _transposed(belief)
    return stacked([by_class[k] @ shares[:, k] for k in range(shares.shape[1])]).unary("log")


def _transposed(matrix: Tensor) -> Tensor:
    rows, columns = matrix.shape
    return matrix.reshape(-1)[np.arange(rows * columns).reshape(rows, columns).T]


def _fits_a_query(form: TreeNetwork, inner: list[int]) -> bool:
    values = {node: form.marginals[node].size for node in inner}
    operations = sum(
        form.shares[node].size + size * (len(form.children[node]) + 6)
        for node, size in values.items()
    )
    return operations <= MOST_OPERATIONS and max(values.values()) <= MOST_NODE_VALUES
