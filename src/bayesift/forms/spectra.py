"""Steps that correct each row of a spectrum, or of many intensities, by the rest of that row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.forms.form import indexes, shaped
from bayesift.forms.step import Step
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Schema
from bayesift.table.spectra import LARGEST

LEAST_SHARE = 0.25  # of its values, which a row needs for any to be corrected
# A spectrum is flat if its variance is under this share of its squared mean, plus LEAST_VARIANCE.
FLAT, LEAST_VARIANCE = 1e-24, 1e-120


@dataclass(frozen=True, eq=False)
class Spectrum(Record, tag="Spectrum"):
    """The numbers from slot `start` to before `stop`, and how they are preprocessed.

    With a `mean_shape`, each row becomes its standard normal variate: less its own mean, over its
    own standard deviation (divisor n). For those two alone, a missing value is filled by regressing
    the row on that shape.

    With `taps`, the row is then replaced by a Savitzky-Golay `derivative` (1 or 2). They are window
    x (window - 1): for each place in the window, the weights of the steps between its values. A
    window that has a missing value gives one.
    """

    start: int
    stop: int
    mean_shape: Floats | None = None
    taps: Floats | None = None
    derivative: int = 0

    @cached_property
    def windows(self) -> tuple[Array, Floats]:
        """Each channel's first step, and (window - 1) x channels of weights."""
        assert self.taps is not None
        channels, window = np.arange(self.stop - self.start), len(self.taps)
        firsts = (channels - window // 2).clip(0, len(channels) - window)
        return firsts, self.taps[channels - firsts].T.copy()

    def apply(self, curves: Floats) -> Floats:
        curves = curves.clip(-LARGEST, LARGEST)
        out = curves if self.taps is None else self._differentiated(curves)
        if self.mean_shape is None:
            return out
        means, deviations = self._moments(curves, self.mean_shape)
        return (out - means if self.taps is None else out) / deviations

    def _differentiated(self, curves: Floats) -> Floats:
        """Summed in the exporters' order, and over steps, so that a flat stretch gives 0."""
        (firsts, weights), steps = self.windows, np.diff(curves).T.copy()
        out, half = np.zeros(curves.shape[::-1]), len(weights) // 2
        inner, count = out[half:-half], len(out) - 2 * half
        ends = np.r_[:half, len(out) - half : len(out)]
        for at, weight in enumerate(weights):
            inner += weight[half] * steps[at : at + count]
            out[ends] += weight[ends, None] * steps[firsts[ends] + at]
        return out.T

    @staticmethod
    def _moments(curves: Floats, shape: Floats) -> tuple[Floats, Floats]:
        """Rows x 1 of means and of deviations. The latter is NaN if a row is flat or bare."""
        present = ~np.isnan(curves)
        counts = present.sum(axis=1, keepdims=True)
        if not present.all():
            known = np.where(present, curves, 0.0)
            apart = shape - ratio(present @ shape[:, None], counts)
            spread = (present * apart**2).sum(axis=1, keepdims=True)
            slopes = (known * apart).sum(axis=1, keepdims=True) / (spread + 1e-9)
            levels = ratio(known.sum(axis=1, keepdims=True), counts)
            curves = np.where(present, curves, levels + slopes * apart)
        means, variances = curves.mean(axis=1, keepdims=True), curves.var(axis=1, keepdims=True)
        usable = (variances > FLAT * means**2 + LEAST_VARIANCE) & (
            counts >= LEAST_SHARE * len(shape)
        )
        return means, np.where(usable, np.sqrt(variances), np.nan)

    def describe(self, schema: Schema) -> str:
        first, last = (schema.names[schema.numeric[at]] for at in (self.start, self.stop - 1))
        done = ["standard normal variate"] * (self.mean_shape is not None)
        if self.taps is not None:
            order = "first" if self.derivative == 1 else "second"
            done.append(f"{order} derivative (Savitzky-Golay, {len(self.taps)} points)")
        return (
            f"The {self.stop - self.start:,} columns from {first!r} to {last!r} are a spectrum. "
            + (
                f"It is taken as its {', and then its '.join(done)}."
                if done
                else "It is taken as it is."
            )
        )

    def is_valid(self, schema: Schema) -> bool:
        channels, window = self.stop - self.start, 3 if self.taps is None else len(self.taps)
        return (
            type(self.start) is type(self.stop) is int
            and 0 <= self.start <= self.stop - window <= len(schema.numeric) - window
            and (self.mean_shape is None or shaped((channels,), self.mean_shape))
            and (self.taps is None or shaped((max(window | 1, 3), window - 1), self.taps))
        )


@dataclass(frozen=True, eq=False)
class SpectralFilter(Step, tag="SpectralFilter"):
    """Preprocesses the `spectra` in place, so that each channel keeps its column."""

    spectra: tuple[Spectrum, ...]

    @property
    def mixes_columns(self) -> bool:
        return any(each.mean_shape is not None or each.taps is not None for each in self.spectra)

    def apply(self, block: Block) -> Block:
        if not self.mixes_columns:
            return block
        numbers = block.numbers.copy()
        for rows in block.pieces():
            for spectrum in self.spectra:
                curves = numbers[rows, spectrum.start : spectrum.stop]
                curves[:] = spectrum.apply(curves)
        return Block(len(block), [numbers], [block.codes])

    def describe(self, schema: Schema) -> list[str]:
        return [spectrum.describe(schema) for spectrum in self.spectra]

    def is_valid(self, schema: Schema) -> bool:
        return all(spectrum.is_valid(schema) for spectrum in self.spectra)


@dataclass(frozen=True, eq=False)
class LogRatios(Step, tag="LogRatios"):
    """The centred log-ratios (Aitchison, 1982) of the numbers at some `slots`, in place.

    Each becomes log(max(x, floor)) - centre, less the mean of those over the row's present values.
    Taking the columns' `centres` off first keeps a missing value from shifting the others.
    """

    slots: Ints
    floors: Floats
    centres: Floats

    @property
    def mixes_columns(self) -> bool:
        return True

    def apply(self, block: Block) -> Block:
        numbers = block.numbers.copy()
        logs = np.log(np.maximum(numbers[:, self.slots], self.floors)) - self.centres
        counts = (~np.isnan(logs)).sum(axis=1, keepdims=True)
        logs -= ratio(np.nansum(logs, axis=1, keepdims=True), counts)
        numbers[:, self.slots] = np.where(counts >= LEAST_SHARE * len(self.slots), logs, np.nan)
        return Block(len(block), [numbers], [block.codes])

    def describe(self, schema: Schema) -> list[str]:
        return [f"{len(self.slots):,} columns of intensities are taken as centred log-ratios."]

    def is_valid(self, schema: Schema) -> bool:
        sound = indexes(len(schema.numeric), self.slots)
        sound = sound and shaped(self.slots.shape, self.floors, self.centres)
        return sound and len(self.slots) > 0 and bool((self.floors > 0).all())
