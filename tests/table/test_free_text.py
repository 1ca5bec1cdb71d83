"""Which columns are free text, and the n-grams of a document."""

import re
import uuid

import numpy as np
import pytest
from documents import chinese_tickets, tickets

from bayesift.compute.kernel import interpreted
from bayesift.compute.ngrams import BUCKETS, hash_ngrams
from bayesift.table.block import Block
from bayesift.table.encoding import encode
from bayesift.table.free_text import MOST_CHARACTERS, is_free_text
from bayesift.table.ngrams import RUN_CHARACTERS, Characters, Ngrams, text_pieces
from bayesift.table.values import distinct

PARTS = {
    "first": "Ada Owen Maria Chen Priya Lars Fatima John Rosa Emeka".split(),  # noqa: SIM905
    "last": "Braund Okafor Silva Nguyen Larsen Khan Rossi Cohen Ito Weber".split(),  # noqa: SIM905
    "street": ["Main St", "Oak Avenue", "Old Mill Road", "Kings Cross Lane"],
    "town": ["Springfield", "New Haven", "San Luis Obispo"],
    "han": list("王李张刘陈杨黄赵伟芳娜敏静强磊军"),
    "word": "fan belt worn leak pump noisy door stuck seal cracked loose bolt".split(),  # noqa: SIM905
}


def filled(pattern, rows=300):
    random = np.random.default_rng(0)

    def part(match):
        return str(random.integers(1, 9999) if match[1] == "n" else random.choice(PARTS[match[1]]))

    return [re.sub(r"\{(\w+)\}", part, pattern) for _ in range(rows)]


def is_text(name, values):
    return is_free_text(name, distinct(np.array(values, object)))


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "pattern",
    [
        "{first} {last}",
        "{first} {first} {last}",
        "{last}, Mrs. {first} {first}",
        "{n} {street}, {town}, IL {n}",
        "Apt {n}, {n} {street}, {town}, United States of America",
        "{han}{han}{han}",
        "北京市朝阳区{han}{han}路{n}号{n}室",
        "{first}.{last}{n}@example.org",
        "https://example.org/{word}/{word}/{word}/{word}/{n}",
        "ORD {n} {n} {n} {n} {n}",
    ],
)
def test_names_addresses_and_identifiers_are_no_text(pattern, case):
    assert not is_text("c", [case(value) for value in filled(pattern)])


def test_nor_are_keys_or_the_long_answers_of_a_questionnaire():
    assert not is_text("text", [str(uuid.UUID(int=at**9)) for at in range(300)])
    assert not is_text("comment", filled("I {word} the {word} of it all", 12) * 30)


@pytest.mark.parametrize("case", [str, str.upper, str.title, str.capitalize])
def test_sentences_are_text_in_any_case(case):
    assert is_text("c", [case(note) for note in tickets()["note"]])


def test_so_are_those_without_spaces_or_among_stock_phrases():
    assert is_text("c", chinese_tickets()["note"].to_list())
    assert is_text("c", [*tickets(100)["note"], *["none", None] * 1000])


def test_the_name_settles_short_phrases():
    phrases = filled("{word} {word} {word}")
    assert (is_text("Remarks", phrases), is_text("part", phrases)) == (True, False)
    assert not is_text("full_name", filled("{first} de la {last} y {last}"))


def ngrams_of(documents):
    characters = Characters.of(np.array(documents, object))
    ngrams, text = Ngrams.of(characters, runs=True, spans=True), characters.text()
    named = [(h >= BUCKETS, text[a:b]) for h, (a, b) in zip(*ngrams[1:], strict=True)]
    return [set(named[a:b]) for a, b in zip(ngrams.starts, ngrams.starts[1:], strict=False)]


def test_a_document_has_its_words_their_pairs_and_its_runs():
    first, empty, chinese = ngrams_of(["Can\u2019t  PAY, 'pay'?", " .. ", "退款ok"])
    line = " can't pay pay ? "
    runs = {line[at : at + n] for n in (2, 3, 4) for at in range(len(line) + 1 - n)}
    words = {"can't", "pay", "?", " can't", "can't pay", "pay pay", "pay ?"}
    assert first == {(True, run) for run in runs} | {(False, word) for word in words}
    assert not empty
    assert {word for run, word in chinese if not run} == {"退", "款", "ok", " 退", "退款", "款ok"}


def test_spellings_of_one_text_have_the_same_ngrams():
    forms = ["Café STRASSE 12", "cafe\u0301\tstraße \uff11\uff12", "\0café\ud800strasse-12."]
    first, *others = (Ngrams.of(Characters.of(np.array([t], object)), True).hashes for t in forms)
    assert all(np.array_equal(first, other) for other in others)


def test_the_hashes_never_change():
    ngrams = Ngrams.of(Characters.of(np.array(["a 字"], object)), runs=True)
    assert ngrams.hashes[[0, 1, 2, 3, -1]].tolist() == [45777, 34039, 656293, 309440, 1932471]


def test_the_kernel_gives_the_same_as_plain_python(monkeypatch):
    characters = Characters.of(tickets(5)["note"].to_numpy())
    compiled = Ngrams.of(characters, runs=True)
    monkeypatch.setattr("bayesift.table.ngrams.hash_ngrams", hash_ngrams.__wrapped__)
    with interpreted():
        assert np.array_equal(Ngrams.of(characters, runs=True).hashes, compiled.hashes)


def test_the_work_of_a_long_cell_is_bounded():
    long = ",".join(map(str, range(300_000)))
    _, block = encode({"note": [long, "\ufdfa" * 10**5]}, texts=["note"])
    assert list(map(len, block.texts["note"])) == [MOST_CHARACTERS] * 2
    ((_, characters),) = text_pieces(block.texts["note"])
    assert np.diff(characters.bounds).max() <= MOST_CHARACTERS + 2
    assert (Ngrams.of(characters, True).hashes >= BUCKETS).sum() <= 6 * RUN_CHARACTERS


def test_documents_go_with_their_rows():
    notes = ["a b", None, " NA ", "c", ""]
    _, block = encode({"size": np.arange(5.0), "note": notes}, texts=["note"])
    assert block.codes[:, 0].tolist() == [0, -1, -1, 0, -1]
    joined = Block.concatenate([block[np.array([3, 0])].packed(), block[1:4]])
    assert joined.texts["note"].tolist() == ["c", "a b", "", "", "c"]
