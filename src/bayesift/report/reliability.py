"""Whether the stated probabilities came true: the bins of a reliability diagram, and a verdict."""

from typing import NamedTuple

import numpy as np

from bayesift.arrays import Array, Flags, Floats, kish_size
from bayesift.report.phrases import quoted, share
from bayesift.report.study import Study
from bayesift.validation.confusion import exact_interval

EVEN_EDGES = np.arange(11) / 10
RISING_EDGES = np.outer(10.0 ** np.arange(-7, 0), [1, 3]).ravel()
# Smaller differences between a stated and an observed rate change no decision.
TOLERATED_EXCESS = 0.03  # between the confidence and the accuracy
TOLERATED_RATIO = 1.5  # between two small rates
FEW_CASES = 20  # with fewer independent ones, a rate cannot be known to within that ratio


class Band(NamedTuple):
    """One bin of stated probabilities: its rows' total `weight`, their mean `stated` probability,
    the rate that was `seen`, and their effective sample `size`."""

    weight: float
    stated: float
    seen: float
    size: float

    @property
    def interval(self) -> tuple[float, float]:
        return exact_interval(self.seen * self.size, self.size)

    @property
    def is_off(self) -> bool:
        """Whether the stated rate is off by more than chance, and by enough to matter."""
        low, high = self.interval
        lesser, greater = sorted((self.stated, self.seen))
        return greater > TOLERATED_RATIO * lesser and not low <= self.stated <= high


def subject(study: Study) -> str | None:
    """The class whose probability is assessed. With more than two, it is the predicted one's."""
    return study.names[_assessed(study)] if len(study.names) == 2 else None


def is_logarithmic(study: Study) -> bool:
    """Whether the assessed class is rare, so that its probabilities are nearly all small."""
    return len(study.names) == 2 and study.has_rare_classes


def band_edges(study: Study) -> Floats:
    """Tenths. For the rare one of two classes they rise about threefold, from well under its
    share, since nearly all rows would else be in the first."""
    if not is_logarithmic(study):
        return EVEN_EDGES
    rising = RISING_EDGES[study.shares.min() / 10 <= RISING_EDGES]
    return np.concatenate([[0], rising, [0.6, 1]])


def bands(study: Study) -> dict[int, Band]:
    """Those that have rows, by the position of their lower edge."""
    stated, came_true, weights = _claims(study)
    places = np.searchsorted(band_edges(study)[1:-1], stated, "right")
    return {
        int(at): _band(study, stated, came_true, weights * (places == at))
        for at in np.unique(places[weights > 0])
    }


def verdict(study: Study) -> str:
    """With a threshold, the likeliest class is not the answer, and its confidence says little."""
    of_one = is_logarithmic(study) or (study.result.points and subject(study))
    return _of_one_class(study) if of_one else _of_answers(study)


def _assessed(study: Study) -> int:
    return int(study.shares.argmin()) if study.has_rare_classes else study.positive or 0


def _claims(study: Study) -> tuple[Floats, Flags, Floats]:
    """Each held-out row's stated probability, whether that came true, and its weight."""
    probabilities, labels, weights = study.held_out
    chosen = _assessed(study) if len(study.names) == 2 else probabilities.argmax(axis=1)
    return probabilities[np.arange(len(labels)), chosen], labels == chosen, weights


def _band(study: Study, stated: Floats, came_true: Array, weights: Floats) -> Band:
    """Kish's effective sample size, over the design effect of any groups."""
    total, result = float(weights.sum()), study.result
    size = kish_size(weights)
    if result.data.groups is not None:
        size *= min(result.effective_rows / result.rows, 1)
    return Band(total, float(weights @ stated) / total, float(weights @ came_true) / total, size)


def _of_one_class(study: Study) -> str:
    """Rows rated over the class's share, and those under it, for errors there cancel overall."""
    stated, came_true, weights = _claims(study)
    name, likelier = quoted(subject(study)), stated > study.shares[_assessed(study)]
    halves = [
        _band(study, stated, came_true, weights * rows)
        for rows in (likelier, ~likelier)
        if weights @ rows > 0
    ]
    for half in halves:
        if half.is_off:
            fault = "high" if half.stated > half.seen else "low"
            return (
                f"Its probabilities of {name} are too {fault} in places: among rows that it gave "
                f"{share(half.stated)} on average, {share(half.seen)} were so. Do not take them at "
                "face value."
            )
    whole = _band(study, stated, came_true, weights)
    figures = f"it expected {share(whole.stated)} of rows to be so, and {share(whole.seen)} were"
    if min(whole.seen * whole.size, int(np.count_nonzero(came_true))) < FEW_CASES:
        return f"There are too few {name} rows to assess its probabilities: {figures}."
    return f"Its probabilities of {name} agree with what came true: {figures}."


def _of_answers(study: Study) -> str:
    """The chance that it gives its likeliest class of being wrong, against how often it is."""
    probabilities, labels, weights = study.held_out
    risk, wrong = 1 - probabilities.max(axis=1), probabilities.argmax(axis=1) != labels
    errors = _band(study, risk, wrong, weights)
    excess, (low, high) = errors.seen - errors.stated, errors.interval
    figures = f"on average it is {share(1 - errors.stated)} sure of its likeliest class"
    if abs(excess) <= TOLERATED_EXCESS and not (excess > 0 and errors.is_off):
        return f"Its confidence is close to its accuracy: {figures}."
    if low <= errors.stated <= high:
        return f"There are too few rows to assess its confidence: {figures}."
    if excess > 0:
        return f"It is overconfident: {figures}. Do not take its probabilities at face value."
    return f"It is more often right than it claims: {figures}."
