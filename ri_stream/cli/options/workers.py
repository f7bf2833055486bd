"""The options that share an ingest out among workers."""

from ri_stream.backfill.options import WorkerOptions
from ri_stream.cli.options.core import option, option_group

worker_group = option_group(
    "workers",
    WorkerOptions,
    option(
        "--workers",
        type=int,
        metavar="N",
        help="Share the work among N processes on this machine. Needs the extra dask.",
    ),
    option(
        "--scheduler",
        metavar="ADDRESS",
        help="Share the work out on this Dask cluster, such as tcp://HOST:8786.",
    ),
    option(
        "--scratch",
        metavar="URL",
        help="Where the workers put their sums: s3://BUCKET/PREFIX, or a shared directory."
        " With --workers it is the index's directory by default.",
    ),
)
