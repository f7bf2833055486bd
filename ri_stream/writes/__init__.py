"""Direct writes, which come from HTTP or the library, and not from a file or a topic.

- model: a write and its outcome.
- posted (with kept_fields): the body of a request becomes a write.
- committing: a writer checks writes, and commits several at once.
- client, async_client and server (with socket_file): a write travels to the index's daemon.
- channel: the library's writes go to the daemon if there is one.
"""
