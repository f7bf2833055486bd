"""Text vectors beside their peers. Run as `python -m benchmarks.text_vectors DATA PART...`.

DATA is the folder that docs/benchmarks.md describes. It needs the extra `benchmarks`.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.text_vectors import cost, quality, sets, speed, stability

PARTS = {
    "quality": quality.in_domain,
    "few": quality.with_few_documents,
    "jargon": quality.with_jargon,
    "new-words": quality.with_new_words,
    "speed": speed.measure,
    "cost": cost.measure,
    "stability": stability.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--sets", nargs="+", choices=sets.READERS, default=sets.SHORT)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as work:
            PARTS[part](arguments.data, arguments.sets, Path(work))


if __name__ == "__main__":
    main()
