"""Checks that the packages of an optional extra are installed."""

import importlib.util

from ri_stream.errors import UsageError

# By the extra's name in pyproject.toml, the modules that show it to be installed.
MODULES = {
    "avro": ("fastavro",),
    "dask": ("distributed", "cryptography"),
    "kerberos": ("gssapi",),
    "msk": ("botocore",),
    "parquet": ("pyarrow",),
    "protobuf": ("grpc_tools", "google.type"),
    "s3": ("boto3",),
}


def require_extra(extra: str, purpose: str) -> None:
    """`purpose` begins the message, as in "Reading Parquet"."""
    for module in MODULES[extra]:
        if not importlib.util.find_spec(module):
            raise UsageError(
                f"{purpose} needs the package {module}, which is not installed.",
                f"Install it with `pip install 'ri-stream[{extra}]'`.",
            )
