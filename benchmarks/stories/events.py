"""Fifteen major events in Reuters-21578 from March 1987, and what counts as a routine report.

Both are model-labelled, from the headlines alone, and were fixed before any method was tried. An
event's day is the first UTC day with at least three headlines about it.
"""

import re
from typing import NamedTuple

# A story is about an event if at least this share of its example documents are.
MIN_SHARE = 0.5
# Alerts about an event are counted from this many days before its day to as many after it.
NEARBY_DAYS = 7


class Event(NamedTuple):
    day: str
    name: str
    patterns: tuple[str, ...]  # a document is about the event if its text matches all of them

    def is_subject_of(self, text):
        text = " ".join(text.lower().split())
        return all(re.search(pattern, text) for pattern in self.patterns)

    def is_story(self, texts):
        return sum(map(self.is_subject_of, texts)) >= MIN_SHARE * len(texts)


EVENTS = [
    Event("1987-03-02", "Talks on coffee quotas fail", ("coffee", r"quota|\bico\b|talks")),
    Event("1987-03-04", "Reagan speaks on the Iran arms affair", ("reagan", "iran")),
    Event("1987-03-05", "TWA bids for USAir", (r"\btwa\b|trans world", "usair")),
    Event("1987-03-06", "A ferry capsizes off Zeebrugge", ("ferry|ferries",)),
    Event("1987-03-09", "British banks cut their base rate", ("base (lending )?rate",)),
    Event("1987-03-09", "Chrysler buys AMC", ("chrysler", r"\bamc\b|american motors")),
    Event("1987-03-09", "An earthquake stops Ecuador's oil", ("ecuador", "quake|tremor")),
    Event("1987-03-16", "A currency fraud at Volkswagen", (r"\bvw\b|volkswagen", "fraud|currency")),
    Event("1987-03-17", "The British budget", (r"lawson|u\.k\.|british", "budget")),
    Event("1987-03-18", "A bid for GenCorp", ("gencorp", "bid|offer|tender")),
    Event("1987-03-19", "Boyd Jefferies pleads guilty", ("jefferies", r"guilty|charge|\bsec\b")),
    Event("1987-03-24", "South Africa's debt accord", (r"(south |s\. ?)africa", "debt|repay")),
    Event(
        "1987-03-25",
        "Central banks buy the falling dollar",
        ("dollar|dlr", "interven|(buys?|bought|buying) dollars"),
    ),
    Event("1987-03-26", "BP bids for Standard Oil", (r"\bbp\b|british petroleum", "standard")),
    Event("1987-03-27", "Greece and Turkey clash in the Aegean", ("gree(k|ce)", "turk|aegean")),
]

# Headlines of what is reported on a schedule or by a formula: earnings, dividends, new bonds,
# ratings, money market operations, and weekly or monthly figures.
_ROUTINE = re.compile(
    r"\b(qtr|qtly|quarterly|mths|net|loss|payout|dividend|div|stock split"
    r"|eurobond|debentures?|notes|bond|moody's|s/p|s&p"
    r"|money market|repurchases?|repos?|bill auction|money supply|m-1"
    r"|weekly|week|(jan|feb)(uary|ruary)?|car sales|export inspections)\b"
)


def is_routine(headlines):
    """Whether most of a story's example documents are routine reports."""
    matches = sum(bool(_ROUTINE.search(headline.lower())) for headline in headlines)
    return matches > len(headlines) / 2
