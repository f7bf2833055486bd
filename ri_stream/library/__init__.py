"""The library's functions for the commands that are no method of `Index` or `View`."""
