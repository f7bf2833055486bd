"""Files, folders and standard input as a source."""
