"""Reads and writes Kafka topics, through kafka-python's clients.

Connecting:

- `options.py` has the user's options, `properties.py` reads -X and -F, and `config.py` checks them.
- `oauth.py` and `kerberos.py` log in.
- `cluster.py` makes clients and runs their jobs, and `topics.py` asks about topics.
- `workarounds.py` wraps the flaws of kafka-python's network layer, and `errors.py` words failures.

Reading:

- `source.py` is the `Source`. `reader.py` fetches, and `losses.py` checks that nothing was lost.
- `batches.py` and `records.py` unpack what was fetched, and `partition.py` makes samples of it.
- `mirror.py` copies offsets to a consumer group, and `dead_letters.py` copies rejects to a topic.

Writing:

- `producer.py` sends records, in the batches that `outgoing.py` encodes.
"""
