"""The routes under /v1. Each is a few lines over a method of `View`."""

from ri_stream.http.routes import documents, glossary, openai, status, texts, trends, words, writes

ROUTERS = (
    words.router,
    texts.router,
    openai.router,
    documents.router,
    writes.router,
    trends.router,
    glossary.router,
    status.router,
)
