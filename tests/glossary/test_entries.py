"""What a snapshot finds, and how that follows the text."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from ri_stream import Index, RiStreamError, View
from ri_stream.progress import silent
from ri_stream.snapshot.builder.glossary import mentions
from ri_stream.snapshot.builder.glossary.usage import TermUsage
from ri_stream.snapshot.builder.spool import spool_sums
from ri_stream.store.store import Store
from tests.glossary.corpus import (
    ACCEPTED,
    USES,
    WITHOUT_TEXT,
    accepted,
    as_documents,
    by_terms,
    index_of,
    sentences,
    text_of,
)


def test_only_pairs_with_a_safe_form_and_like_contexts_are_accepted(original):
    assert accepted(original) == ACCEPTED
    entries = by_terms(original.view())
    assert entries["goverment = government"].counts == [6, 120]
    assert [terms for terms, entry in entries.items() if entry.one_way] == [
        "goverment = government"
    ]


def test_doubtful_short_forms_and_near_terms_are_only_proposed(original):
    reasons = {terms: each.reason for terms, each in by_terms(original.view()).items()}
    assert reasons["who = world health organization"] == "ordinary word"
    assert reasons["cat = computed axial tomography"] == "ordinary word"
    assert reasons["pd = parkinson disease"] == reasons["pd = programmed death"] == "ambiguous"


def test_of_near_terms_opposites_and_lists_are_not_proposed(tmp_path):
    alike = [["film", "movie"], ["walk", "walked"], ["able", "unable"], ["12", "13"]]
    alike += [["gold or silver", "silver or gold"], ["red", "green", "blue"], ["rise", "fall"]]
    texts = text_of(("rise", 25, 5), ("fall", 26, 5))
    for subject, group in enumerate(alike):
        lines = sentences("TERM", subject, 20) + sentences("TERM", subject + 10, 20)
        texts += [line.replace("TERM", term) for line in lines for term in group]
    terms = {word for group in alike for term in group for word in term.split()}
    index = Index(tmp_path / "index")
    index.add(texts)
    index.snapshot(rank=100, subwords=False)
    proposed = index.view().glossary(kind="synonym")
    assert [each.terms for each in proposed if terms >= set(each.terms)] == [["film", "movie"]]


def test_examples_show_the_definition_and_each_term(original):
    entries = by_terms(original.view())
    definition, use = entries["imf = international monetary fund"].examples
    assert "International Monetary Fund (IMF)" in definition and "IMF" in use
    apart, joined = entries["e mail = email"].examples
    assert " e-mail " in apart and " email " in joined


@pytest.mark.parametrize("form", [str, str.lower])
def test_an_index_without_documents_has_the_kinds_that_need_no_text(tmp_path, form):
    index = index_of(tmp_path / "index", [*map(form, text_of(*USES))])
    assert accepted(index) == WITHOUT_TEXT
    assert not any(entry.examples for entry in index.view().glossary())


def test_text_without_capitals_has_definitions_too(tmp_path):
    texts = text_of(*USES, ("international monetary fund", 0, 4))
    index = index_of(tmp_path / "index", as_documents(map(str.lower, texts)))
    assert accepted(index) >= ACCEPTED
    assert "who = world health organization" not in accepted(index)


def test_inflections_of_other_languages_are_no_spellings(tmp_path):
    uses = [("könnte", 0, 40), ("konnte", 0, 40), ("montre", 1, 40), ("monter", 1, 40)]
    uses += [("parleremo", 2, 120), ("parleremmo", 2, 6), ("prozeß", 3, 20), ("prozess", 3, 20)]
    for subject, stem in enumerate(["habl", "cant", "bail"], 4):
        uses += [(f"{stem}amos", subject, 120), (f"{stem}emos", subject, 6)]
    for subject, stem in enumerate(["canter", "baller"], 7):
        uses += [(f"{stem}emo", subject, 120), (f"{stem}emmo", subject, 6)]
    index = index_of(tmp_path / "index", text_of(*uses, function_words=["der", "und", "nicht"]))
    assert accepted(index) == {"prozeß = prozess"}


@pytest.mark.parametrize("preset", ["samples", "window", "items"])
def test_other_presets_accept_nothing_that_they_cannot_confirm(tmp_path, preset):
    index = index_of(tmp_path / "index", as_documents(text_of(*USES[2:10])), preset=preset)
    assert accepted(index) == set()
    assert all(entry.status == "proposed" for entry in index.view().glossary())


def test_likeness_is_the_mean_log_lift(original, tmp_path):
    with Store(original.path) as store, store.read() as state:
        sums = spool_sums(state.rows(5), store.settings, tmp_path, silent)
    usage = TermUsage(sums, original.settings)
    terms = [["color"], ["timber"], ["natural", "gas"]]
    numbers = [usage.known_words(" ".join(term)) for term in terms]
    word = usage.numbers["colour"]
    (row,) = sums.matrix.dense(np.array([word]))
    chance = np.maximum(sums.column_totals, 1) / sums.column_totals.sum()
    for term, found in zip(numbers, usage.likeness([word] * 3, numbers), strict=True):
        other = sums.matrix.dense(np.array(term)).min(axis=0)
        expected = np.average(np.log1p(other / other.sum() / chance), weights=row)
        assert found == pytest.approx(expected, rel=1e-4)


def test_an_entry_outlasts_a_small_change_but_not_a_large_one(index, tmp_path):
    entry = "imf = international monetary fund"
    rival = sentences("Impossible Missions Force (IMF)", 20, 4)
    index.put(as_documents(rival[:1], "rival"))
    index.snapshot()
    assert entry in accepted(index)
    index.backup(tmp_path / "copy")
    Index(tmp_path / "copy").snapshot()
    assert entry not in accepted(Index(tmp_path / "copy"))

    index.put(as_documents(rival, "rival"))
    index.snapshot()
    assert by_terms(index.view())[entry].reason == "ambiguous"


def test_a_following_snapshot_reads_only_what_changed_and_counts_the_same(index, monkeypatch):
    defining = [id for id, text in as_documents(text_of(*USES)).items() if "(PD)" in text]
    index.forget(*defining[-4:])
    index.put({defining[0]: "The Bank of England (BOE) and the BOE.", "new": "See the NEW one."})
    read = []
    names_in = mentions._names_in
    with monkeypatch.context() as patch:
        patch.setattr(mentions, "_names_in", lambda *each: read.append(each) or names_in(*each))
        patch.setattr(mentions, "ROWS_AT_ONCE", 7)
        index.snapshot()
    assert len(read) == 2
    following = index.view().glossary(kind="acronym")
    assert "pd = parkinson disease" in accepted(index)

    shutil.rmtree(index.path / "snapshots")
    index.snapshot()
    assert index.view().glossary(kind="acronym") == following


def test_a_forgotten_document_leaves_nothing_behind(index):
    index.put({"secret": "We plan the Zebra Quartz Merger (ZQM) for XYZZY on Friday."})
    snapshot = index.snapshot()
    view = index.view()
    assert "Friday" in by_terms(view)["zqm = zebra quartz merger"].examples[0]
    assert not any(b"for xyzzy" in file.read_bytes().lower() for file in snapshot.path.iterdir())

    index.forget("secret")
    assert by_terms(view)["zqm = zebra quartz merger"].examples == []
    for file in index.snapshot().path.iterdir():
        assert not any(word in file.read_bytes() for word in (b"zebra", b"xyzzy")), file.name


def test_definitions_leave_with_the_kept_text(index):
    Index(index.path, keep_text=False).snapshot()
    assert accepted(index) == WITHOUT_TEXT
    assert "colour" in by_terms(index.view())["colour = color"].examples[0]


def test_a_span_has_only_its_own_definitions(tmp_path):
    index = Index(tmp_path / "index", period="day")
    index.put(as_documents(text_of(*USES[:2])), times="2026-01-01")
    index.put(as_documents(text_of(*USES[2:4]), "later"), times="2026-01-05")
    index.snapshot(rank=16, document_rank=8)
    span = index.snapshot(out=tmp_path / "span", since="2026-01-03")
    assert set(by_terms(View.of(span), status="accepted")) == {"colour = color"}


def test_a_snapshot_of_an_earlier_release_gets_a_clear_answer(tmp_path):
    with tarfile.open(Path(__file__).parent.parent / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    index = Index(next(tmp_path.rglob("data.mdb")).parent)
    view = index.view()
    assert view.equivalents(["colour"]) == []
    for query in view.glossary, lambda: view.export(tmp_path / "out", "solr-synonyms"):
        with pytest.raises(RiStreamError, match=r"has no glossary\. Take a new one"):
            query()
    index.decide(accept="a = b")
    assert list(by_terms(view)) == ["a = b"]
    index.snapshot()
    assert "a = b" in accepted(index)
