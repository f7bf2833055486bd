"""Kafka, spoken through kafka-python's protocol layer. docs/kafka.md says why not its consumer."""
