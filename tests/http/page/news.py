"""A small index with two stories, kept fields, a glossary, and documents as feeds write them."""

from ri_stream.store.periods import HOUR
from tests.stories.messages import FLOOD, LAST_DAY, chatter, event, index_of, put

LONG_FORMS = {"qb": "Quiet Bell", "rz": "Red Zebra", "vx": "Violet Xylophone", "wj": "Wild Jackal"}
REPORT = {
    "id": "report",
    "time": LAST_DAY,
    "title": "AT&amp;T &lt;T> reports",
    "text": "First line of the report\n    An indented line<br>and one after a tag",
}


def build_news(path):
    """Each short form is defined only once, so the glossary proposes it."""
    definitions = [
        {"id": short, "time": LAST_DAY, "text": f"We heard the {long} ({short.upper()}) today."}
        for short, long in LONG_FORMS.items()
    ]
    outage = event(count=24, length=6 * HOUR, country="de", title="Outage <b>now</b>")
    flood = event(FLOOD, start=LAST_DAY + 3 * HOUR, country="fr")
    usual = chatter(750, country="de") + chatter(750, seed=1, country="fr")
    index = index_of(path, [*usual, *definitions, REPORT], dimensions=2048)
    put(index, outage + flood).snapshot(rank=16, min_count=1)
    return index
