from ri_stream.cli.options.core import command
from ri_stream.cli.options.http import http_group
from ri_stream.cli.options.target import Target, target_options
from ri_stream.delivery.location import parse_location
from ri_stream.http.options import HttpOptions


@command("serve")
@target_options("SNAP")
@http_group
def main(target: Target, http: HttpOptions) -> None:
    """Serve the HTTP API and the page, without ingesting.

    SNAP is a snapshot, an index, or where snapshots are published: a directory or
    s3://BUCKET/PREFIX. Each new snapshot takes over. An index also gives live words, documents'
    text and trends.
    """
    from ri_stream.http.server import serve  # not for `--help`, which loads every command

    serve(parse_location(target.path), http)
