"""What the files of a snapshot's documents hold, beyond their ids and their inverted index."""

# In document_times.bin, for a document without a time.
NO_TIME = -(2**63)
# From this many documents on, their vectors have a coarse copy, in files that begin so.
MIN_COARSE_DOCUMENTS = 20_000
COARSE_PREFIX = "document_coarse"
