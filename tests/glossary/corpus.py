"""Generated text in which each term has a subject of its own, and so contexts of its own."""

import itertools
import random

from click.testing import CliRunner

from ri_stream import Index
from ri_stream.cli.main import group

FUNCTION_WORDS = ["the", "and", "with", "that", "of", "in", "a", "who", "or"]
SUBJECTS = [
    ["".join(letters) for letters in itertools.product([first + second], "aou", "kxzq")]
    for first, second in itertools.product("bdfgkl", "aeiou")
]


def sentences(term, subject, count, function_words=FUNCTION_WORDS):
    choose = random.Random(f"{term} {subject}")

    def side():
        words = choose.choices(SUBJECTS[subject], k=4) + choose.choices(function_words, k=1)
        return " ".join(choose.sample(words, len(words)))

    return [f"{side()} {term} {side()}." for _ in range(count)]


def text_of(*uses, **options):
    """Each use is a term, its subject and its count. Every subject also occurs without a term."""
    everywhere = [("", subject, 25) for subject in range(len(SUBJECTS))]
    return [line for use in [*everywhere, *uses] for line in sentences(*use, **options)]


def as_documents(texts, prefix="d"):
    return {f"{prefix}{number}": text for number, text in enumerate(texts)}


def index_of(path, texts, **settings):
    """With a snapshot. `texts` is a list of samples, or a dict of documents."""
    index = Index(path, **settings)
    if isinstance(texts, dict):
        index.put(texts)
    else:
        index.add(texts)
    index.snapshot(rank=32, document_rank=8)
    return index


def by_terms(view, **filters):
    return {" = ".join(entry.terms): entry for entry in view.glossary(**filters)}


def accepted(index):
    return set(by_terms(index.view(), status="accepted", examples=False))


def command(*arguments):
    """The standard output of a command that runs in this process."""
    done = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout_bytes.decode()


USES = [
    ("International Monetary Fund (IMF)", 0, 4),
    ("IMF", 0, 40),
    ("colour", 1, 20),
    ("color", 1, 40),
    ("government", 2, 120),
    ("goverment", 2, 6),
    ("e-mail", 3, 15),
    ("email", 3, 30),
    ("liquefied natural gas", 4, 30),
    ("LNG", 4, 30),
    ("World Health Organization (WHO)", 5, 6),
    ("Parkinson disease (PD)", 6, 5),
    ("programmed death (PD)", 7, 4),
    ("computed axial tomography (CAT)", 8, 8),
    ("cat", 9, 10),
    # Alike in form, but not in contexts.
    ("timbre", 10, 30),
    ("timber", 11, 30),
    # Alike in both, but no spellings of each other.
    ("macroeconomic", 12, 6),
    ("microeconomic", 12, 120),
    ("symmetric", 13, 120),
    ("asymmetric", 13, 6),
    ("chairman", 14, 120),
    ("chairmen", 14, 6),
    ("chairmans", 14, 6),
    ("in formal", 15, 8),
    ("informal", 15, 30),
    ("formal", 15, 60),
    ("film", 16, 60),
    ("movie", 16, 40),
]
WITHOUT_TEXT = {
    "colour = color",
    "goverment = government",
    "e mail = email",
    "lng = liquefied natural gas",
}
ACCEPTED = {*WITHOUT_TEXT, "imf = international monetary fund"}
