"""Every feature, timed through the command line, the library and HTTP."""
