"""Kafka and files behind one small protocol."""
