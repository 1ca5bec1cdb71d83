"""Steps that correct each row of a spectrum, or of many intensities, by the rest of that row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesift.arrays import Array, Floats, Ints, ratio
from bayesift.compute.spectra import LEAST_SHARE, filter_spectra
from bayesift.forms.form import indexes, shaped
from bayesift.forms.step import Step
from bayesift.record import Record
from bayesift.table.block import Block
from bayesift.table.schema import Schema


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

    def rewrite(self, numbers: Floats) -> None:
        """Preprocess its slots of rows x numbers, in place."""
        shape = np.empty(0) if self.mean_shape is None else self.mean_shape
        weights = np.empty((0, 0)) if self.taps is None else self.windows[1]
        filter_spectra(self.start, shape, weights, np.empty(self.stop - self.start), numbers)

    def describe(self, schema: Schema) -> str:
        first, last = (schema.names[schema.numeric[at]] for at in (self.start, self.stop - 1))
        done = ["standard normal variate"] * (self.mean_shape is not None)
        if self.taps is not None:
            order = "first" if self.derivative == 1 else "second"
            done.append(f"{order} derivative (Savitzky-Golay, {len(self.taps)} points)")
        taken = f"its {', and then its '.join(done)}" if done else "it is"
        return (
            f"The {self.stop - self.start:,} columns from {first!r} to {last!r} are a spectrum. "
            f"It is taken as {taken}."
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

    @property
    def effort(self) -> int:
        return sum(
            (each.stop - each.start) * (3 if each.taps is None else len(each.taps))
            for each in self.spectra
        )

    def apply(self, block: Block) -> Block:
        if not self.mixes_columns:
            return block
        numbers = block.numbers.copy()
        for spectrum in self.spectra:
            spectrum.rewrite(numbers)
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
