"""`Index`, through which the library, the commands and the daemon change an index."""
