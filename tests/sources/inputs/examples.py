"""What the tests of users' inputs share."""

import csv
import json

import pyarrow
import pyarrow.parquet

from ri_stream.store.store import Store
from tests.sources.files.reading import ingest_files, saved

OTTERS = "otters hold hands"
BADGERS = "badgers dig setts"
HERONS = "herons wait"


def written(path, records):
    """Saves the records in the format that the path's extension names."""
    if path.suffix == ".jsonl":
        return saved(path, "".join(json.dumps(record) + "\n" for record in records))
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
        return path
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def documents_after(index, *paths, **given):
    """Ingests the files, and returns each document's text by its id."""
    ingest_files(index, *paths, **given)
    with Store(index) as store, store.read() as state:
        return {document.id: document.text.decode() for document in state.all_documents()}
