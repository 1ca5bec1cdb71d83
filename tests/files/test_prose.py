"""Files of sentences."""

import polars as pl
import pytest
from documents import tickets

import bayesift as bs

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.Notice")
TABLE = tickets(120).select("note", "kind")
# Sentences of several lengths, some with a comma or an apostrophe.
NOTES = [
    " ".join(note.split()[: 3 + at % 7]) + ["", ", isn't it", ""][at % 3]
    for at, note in enumerate(TABLE["note"])
]


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("columns", [["note", "kind"], ["kind", "note"]])
def test_cells_of_many_lines(separator, columns, tmp_path):
    letters = ["\n\n".join(NOTES[at : at + 9]) + '\n- a "b", c' for at in range(120)]
    table = TABLE.with_columns(note=pl.Series(letters))[columns]
    table.write_csv(path := tmp_path / "t.csv", separator=separator)
    assert bs.read_table(path).equals(table)


@pytest.mark.parametrize("quoted", [False, True])
def test_one_column(quoted, tmp_path):
    table, path = pl.DataFrame({"note": NOTES}), tmp_path / "t.csv"
    table.write_csv(path, quote_style="necessary" if quoted else "never")
    assert bs.read_table(path).equals(table)
    model = bs.NaiveBayes().fit(TABLE, "kind")
    for rows in (1, 2, 120):
        table[:rows].write_csv(path, quote_style="necessary" if quoted else "never")
        assert (model.predict_proba(path) == model.predict_proba(table[:rows])).all()


@pytest.mark.parametrize("separator", ",\t;")
def test_sentences_of_one_length_are_no_columns(separator, tmp_path):
    TABLE.write_csv(path := tmp_path / "t.csv", separator=separator)
    assert bs.read_table(path).equals(TABLE)


def test_between_tabs_a_quote_need_not_close(tmp_path):
    table = TABLE.with_columns(
        note=pl.Series(['"' * (at % 40 == 7) + n for at, n in enumerate(NOTES)])
    )
    table.write_csv(path := tmp_path / "t.tsv", separator="\t", quote_style="never")
    assert bs.read_table(path).equals(table)
