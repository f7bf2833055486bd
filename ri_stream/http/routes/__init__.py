"""The routes under /v1. Each is a few lines over a method of `View`."""

from ri_stream.http.routes import (
    documents,
    glossary,
    openai,
    status,
    stories,
    texts,
    trends,
    words,
    writes,
)

ROUTERS = (
    words.router,
    texts.router,
    openai.router,
    documents.router,
    writes.router,
    stories.router,
    trends.router,
    glossary.router,
    status.router,
)
