"""The options of the commands that read word vectors."""

import logging
from collections.abc import Iterable
from typing import Any

from ri_stream.cli.options.core import Decorator, option
from ri_stream.query.terms import Term

log = logging.getLogger(__name__)

thresholded_option: Decorator[Any] = option(
    "--thresholded", is_flag=True, help="Use the -1/0/+1 vectors."
)

KINDS = {
    "estimated": "The vector of %r is estimated from the contexts of its words.",
    "composed": "%r is not a known phrase, so its vector is only composed from its words' vectors.",
    "live": "%r is newer than the snapshot, so its vector comes from the index.",
    "guess": "%r has no vector, so one is guessed from its spelling.",
}


def report_terms(terms: Iterable[Term]) -> None:
    """Says on standard error where the answer is not for exactly what was typed."""
    for term in terms:
        if term.dropped:
            left_out = ", ".join(map(repr, term.dropped))
            log.warning("%r was looked up as %r, without %s.", term.query, term.term, left_out)
        elif term.term.casefold() != term.query.casefold():
            log.info("%r was looked up as %r.", term.query, term.term)
        if term.kind in KINDS:
            log.warning(KINDS[term.kind], term.term)
