"""What a programmer would expect of the words in Python's docstrings. It is model-labelled."""

# The words of a line are of one kind, so each should have others of them among its neighbours.
KINDS = [
    line.split()
    for line in """
    true false
    read write
    reading writing
    left right
    minimum maximum
    largest smallest
    first last second third
    two three four five
    rows columns
    row column
    width height
    stdin stdout stderr
    client server
    encode decode
    encoding decoding
    year month day hour
    seconds minutes hours days
    windows linux unix macos posix
    list tuple dictionary dict
    lists tuples dictionaries
    int float str bool
    integers floats strings
    sine cosine tangent
    chebyshev hermite laguerre legendre
    horizontal vertical
    positive negative
    before after
    greater less larger smaller
    leading trailing
    start end stop
    open close
    send receive
    add remove
    enable disable
    enabled disabled
    parent child
    real imaginary
    absolute relative
    upper lower
    error exception warning
    function method
    functions methods classes
    argument parameter
    arguments parameters
    module package
    directory file path
    thread process
    host port
    should must may can will
    """.strip().splitlines()
]

PHRASES = [
    "command line",
    "context manager",
    "keyword arguments",
    "event loop",
    "environment variable",
    "floating point",
    "least squares",
    "base class",
    "regular expression",
    "positional arguments",
    "file descriptor",
    "linear algebra",
    "operating system",
    "standard deviation",
]
