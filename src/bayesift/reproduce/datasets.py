"""The experiments' tables, from the user's folder. Nothing is ever downloaded."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from bayesift.errors import InputError
from bayesift.files.reading import read

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".dat", ".arff", ".xlsx", ".parquet"}
MOST_DIABETES_BYTES = 2**20  # a larger file in the folder is not opened to see if it is one
PIMA_ROWS = 768
# Nobody has a glucose, blood pressure, skin fold, insulin or body mass of 0.
ZERO_IS_MISSING = slice(1, 6)


@dataclass(frozen=True, eq=False)
class PublishedTable:
    name: str
    features: pl.DataFrame
    labels: pl.Series


@dataclass(frozen=True)
class Original:
    """A data set as the UCI repository gives it. `features` and `target` are positions."""

    name: str
    files: tuple[str, ...]
    address: str
    width: int
    features: slice
    target: int

    def paths(self, folder: Path | None) -> list[Path]:
        """Those of its files that are in the folder, or in one that a zip unpacked there."""
        if folder is None:
            return []
        matches = ([*folder.glob(name), *sorted(folder.glob(f"*/{name}"))] for name in self.files)
        return [paths[0] for paths in matches if paths]

    def load(self, paths: list[Path]) -> PublishedTable:
        table = pl.concat([self._read(path) for path in paths], how="vertical_relaxed")
        # Adult's "?" is a level, as Bank's "unknown" is, and its test labels end in a full stop.
        features = table[:, self.features].with_columns(pl.col(pl.String).fill_null("?"))
        labels = table.to_series(self.target).cast(pl.String).str.strip_suffix(".")
        return PublishedTable(self.name, features, labels)

    def _read(self, path: Path) -> pl.DataFrame:
        table = read(path).table
        if table.width != self.width:
            cause = f"has {table.width} columns, and the original has {self.width}"
        elif table.to_series(self.target).has_nulls():
            cause = "has rows without a class, and the original has none"
        else:
            return table
        raise InputError(f"{path} {cause}. Get it again from {self.address}.")


_DOI = "https://doi.org/10.24432/"
_BANK = "https://archive.ics.uci.edu/dataset/222"
WINE = Original("Wine", ("wine.data",), f"{_DOI}C5PC7J", 14, slice(1, 14), 0)
ORIGINALS = (
    WINE,
    Original("Iris", ("iris.data",), f"{_DOI}C56C76", 5, slice(0, 4), 4),
    # Glass is sorted by class, so the row number in its first column would give the class away.
    Original("Glass", ("glass.data",), f"{_DOI}C5WW2P", 11, slice(1, 10), 10),
    Original("Adult", ("adult.data", "adult.test"), f"{_DOI}C5XW20", 15, slice(0, 14), 14),
    Original("Bank", ("bank.csv",), _BANK, 17, slice(0, 16), 16),
    Original("Bank-full", ("bank-full.csv",), _BANK, 17, slice(0, 16), 16),
)


def bundled_wine() -> PublishedTable:
    """scikit-learn's copy, which has the original's rows in their order."""
    from sklearn.datasets import load_wine

    bunch = load_wine()
    features = pl.DataFrame(bunch.data, schema=list(bunch.feature_names), orient="row")
    return PublishedTable("Wine", features, pl.Series(bunch.target + 1))


def find_originals(folder: Path | None) -> tuple[list[PublishedTable], list[tuple[str, str, str]]]:
    """The data sets at hand, and the name, files and address of what is absent."""
    present, absent = [], []
    for original in ORIGINALS:
        paths = original.paths(folder)
        if paths or original is WINE:
            present.append(original.load(paths) if paths else bundled_wine())
        lacking = sorted(set(original.files) - {path.name for path in paths})
        if lacking and original is not WINE:
            absent.append((original.name, ", ".join(lacking), original.address))
    return present, absent


def find_diabetes(folder: Path | None) -> PublishedTable | None:
    """The first file with Pima's layout: eight numbers, glucose second, and then two classes.

    Any table could have that shape, so its header, its name or its length must also suggest it.
    """
    for path in sorted(folder.iterdir()) if folder else ():
        if not (path.is_file() and path.suffix.lower() in TABLE_SUFFIXES):
            continue
        if path.stat().st_size <= MOST_DIABETES_BYTES and (table := _as_diabetes(path)) is not None:
            with_nulls = pl.col(table.columns[ZERO_IS_MISSING]).replace(0, None)
            return PublishedTable(
                path.name, table[:, :8].with_columns(with_nulls), table.to_series(8)
            )
    return None


def _as_diabetes(path: Path) -> pl.DataFrame | None:
    try:
        table = read(path).table
    except InputError:
        return None  # the folder may hold anything
    if table.width != 9 or not all(dtype.is_numeric() for dtype in table.dtypes[:8]):
        return None
    table = table.drop_nulls(table.columns[8])
    glucose = [at for at, name in enumerate(table.columns) if re.match("(?i)gluc|plas", name)]
    hinted = re.search("(?i)diabet|pima", path.name) or table.height == PIMA_ROWS
    fits = (glucose == [1] if glucose else hinted) and table.to_series(8).n_unique() == 2
    return table if fits else None
