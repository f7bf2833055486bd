"""Four daemons with every feature switched on, for `soak long` and `faults random`. Needs Linux.

Two shards read a topic of a real broker, and hand over through a directory. Their merger takes
snapshots with a teacher, publishes words, documents and snapshots, sends alerts to a webhook and a
topic, and answers queries. Shards and mergers take no writes, so a fourth daemon, the single one,
reads the same topic, takes writes and deletes over HTTP, and makes backups.
"""
