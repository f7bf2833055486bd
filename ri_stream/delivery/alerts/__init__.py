"""An alert's message, and the destinations that take it."""
