"""What `ingest --workers` gains, and what stays serial."""
