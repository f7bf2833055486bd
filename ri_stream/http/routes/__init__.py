"""The routes under /v1. Each is a few lines over a method of `View`."""

from ri_stream.http.routes import documents, glossary, status, texts, trends, words, writes

ROUTERS = (
    words.router,
    texts.router,
    documents.router,
    writes.router,
    trends.router,
    glossary.router,
    status.router,
)
