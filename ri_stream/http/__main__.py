"""The daemon's HTTP process. The writer starts it, and sends it an `HttpTask`."""

import socket

from ri_stream.children import become_child
from ri_stream.http.options import HttpTask


def main() -> None:
    task: HttpTask = become_child()
    # These take a second to load. This process holds the port, so it must already be watching its
    # parent by then, or a daemon that is killed meanwhile could not be started again at once.
    from ri_stream.http.backend import Backend
    from ri_stream.http.server import run
    from ri_stream.http.writer_status import WriterStatusClient

    writer = WriterStatusClient(task.writer)
    with Backend.of(
        task.index, writer, queries=task.answers_queries, kept_fields=task.kept_fields
    ) as backend:
        run(socket.socket(fileno=task.listener), backend, task.options)


if __name__ == "__main__":
    main()
