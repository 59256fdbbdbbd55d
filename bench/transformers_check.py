"""Each family of configs against the real Transformers, on a small model with random weights."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from live_transformers import measure, planned
from workspace import ROOT


def known_types() -> list[str]:
    table = (ROOT / "src/model/checkpoint/families.cpp").read_text().partition("to_array")[2]
    names = re.findall(r'^ {4}\{((?:"[^"]+"\s*)+)', table, re.M)
    return sorted(" ".join(names).replace('"', " ").split())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        built = exact = 0
        errors = []
        for name, real in measure(folder, sys.argv[1:] or known_types()).items():
            if "error" in real:
                print(f"{name}: not run: {real['error'][:70]}")
                continue
            built += 1
            plans = {cache: planned(folder / name, cache) for cache in ("dynamic", "static")}
            wrong = {c: (p["cache"], real[c]) for c, p in plans.items() if p["cache"] != real[c]}
            exact += not wrong
            alone = Path(shutil.copy(folder / name / "config.json", folder / "alone.json"))
            by_headers = plans["dynamic"]["weights"] / real["weights"] - 1
            errors.append(planned(alone, "dynamic")["weights"] / real["weights"] - 1)
            print(f"{name}: weights {by_headers:+.1%}, by shape {errors[-1]:+.1%}", wrong or "")
        print(f"{exact} of {built} caches exact")
        print(f"weights by shape: {min(errors):+.1%} to {max(errors):+.1%}")


if __name__ == "__main__":
    main()
