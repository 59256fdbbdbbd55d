"""Plans against the real engine's allocations, for seeded random flags on published shapes."""

import argparse
import sys
import tempfile
from pathlib import Path

from differential import compare, draw_case, make_recorder, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recorder = make_recorder(Path(folder))
        seeds = range(options.first_seed, options.first_seed + options.count)
        results = [compare(recorder, Path(folder), draw_case(seed)) for seed in seeds]
    print(f"{results.count(None)} sets are refused by the engine, as their plans say")
    return 0 if report([result for result in results if result]) else 1


if __name__ == "__main__":
    sys.exit(main())
