"""A child for the tests of children. With `parent`, it starts another and names it."""

import logging
import sys
import time

from ri_stream.children import Child, run_task


def sleep(task):
    logging.getLogger("ri_stream.test").error("two\nlines")
    print("noise from a library", file=sys.stderr)
    yield {"task": task}
    time.sleep(300)


if sys.argv[1:] == ["parent"]:
    child = Child("tests.daemon.sleeper")
    while not child.result:
        time.sleep(0.01)
    print(child.pid, flush=True)
    time.sleep(300)
else:
    run_task(sleep)
