"""`View`, which answers every query. Each module here holds one family of its methods.

A method imports its query when it is called, so that a command loads only the one that it runs.
"""

from ri_stream.query.view.documents import DocumentQueries
from ri_stream.query.view.exports import Exports
from ri_stream.query.view.glossary import GlossaryQueries
from ri_stream.query.view.stories import StoryQueries
from ri_stream.query.view.texts import TextQueries
from ri_stream.query.view.trends import TrendQueries
from ri_stream.query.view.words import WordQueries


class View(
    WordQueries, TextQueries, DocumentQueries, TrendQueries, StoryQueries, Exports, GlossaryQueries
):
    """One snapshot, together with the present state of its index.

    The command line, the library and HTTP all ask a view, so they give the same answers. A view
    keeps its snapshot, and reads the index anew for each query. So it knows new words and deleted
    documents at once. It holds no lock, needs no closing, and may be shared between threads.

    >>> view = index.view()
    >>> view.neighbours("cat", n=1).neighbours[0].word
    'dog'
    """
