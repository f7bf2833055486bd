"""Whether stored vectors stay valid. Vectors are compared as they are stored.

python -m benchmarks.stability DATA WORK TRIAL... [--minutes N]

`steps` adds a little text to ten million words, and `chain` does so again and again. The other
trials are long lives of an index. WORK keeps each, so one that was stopped by --minutes goes on in
the next call. None measures time.
"""

import argparse
import math
import time
from pathlib import Path

from benchmarks.stability import lives, steps

STEPS = {"steps": steps.movements, "chain": steps.chain}
LIVES = {
    "retention": lives.retention,
    "growth": lives.growth,
    "small": lives.small,
    "young": lives.young,
    "subject": lives.subject,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("trials", nargs="+", choices=[*STEPS, *LIVES])
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop a life after these")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 60 * given.minutes
    for name in given.trials:
        print(f"{name}:", flush=True)
        if name in STEPS:
            STEPS[name](given.data, given.work)
            continue
        life = LIVES[name](given.data)
        if not lives.live(life, given.work / name, deadline):
            return
        lives.report(life, given.work / name, given.data)


if __name__ == "__main__":
    main()
