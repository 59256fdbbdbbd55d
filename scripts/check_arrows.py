"""Holds the source to the layout of docs/architecture.md: its arrows, its seams and its sizes."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# What each folder of src may include. It may also use whatever those use.
ARROWS = {
    "base": "",
    "platform": "base",
    "model": "platform",
    "protocol": "base",
    "engine": "model protocol",
    "launch": "engine",
    "report": "base",
    "admission": "base",
    "plan": "launch",
    "diagnose": "plan",
    "watch": "engine report",
    "measure": "plan report",
    "gateway": "admission measure watch",
    "cli": "diagnose gateway",
}
# Beside those: the gateway writes the record that diagnose reads, and calls nothing else of it.
SHARED_FORMATS = {"gateway": ("diagnose/flight_record/",)}

# These have no I/O and no clock, but for the sub-folders that fetch their input.
PURE = (
    "model/",
    "protocol/",
    "engine/",
    "launch/",
    "admission/",
    "plan/",
    "diagnose/",
    "measure/compare/",
)
FETCHERS = ("model/hub/", "plan/local/", "diagnose/io/")
IMPURE = re.compile(r"#include <(sys/|unistd|fcntl|fstream|filesystem|cstdio|thread)|Clock::now")
NETWORK = re.compile(r"#include <(boost/(asio|beast)|curl/|openssl/)")

# An engine that is built on another's library shares its memory rules.
BUILT_ON = {"ollama": "llama_cpp"}

# diagnose reads the objects that kubectl prints as evidence, and measure suggests their resources.
KNOWS_FORMS = ("launch/", "diagnose/", "cli/measure/")

MAX_FILES_NAMING_AN_ENGINE = 8
MAX_FILES_IN_A_FOLDER = 28

Sources = dict[str, str]  # Texts, by their path from src.


def reachable(folder: str) -> set[str]:
    return {folder}.union(*(reachable(used) for used in ARROWS[folder].split()))


def engines_in(sources: Sources) -> dict[str, re.Pattern[str]]:
    """Each engine's folder, with the spellings of its name that its own traits give."""
    engines = {}
    for path, text in sources.items():
        if found := re.fullmatch(r"engine/(\w+)/engine\.cpp", path):
            names = " ".join(re.findall(r'\.(?:name|other_names|program) = "([^"]+)"', text))
            engines[found[1]] = re.compile("|".join(map(re.escape, names.split())), re.IGNORECASE)
    return engines


def include_faults(path: str, included: str, engines: set[str]) -> Iterator[str]:
    own, other = path.split("/"), included.split("/")
    is_shared = included.startswith(SHARED_FORMATS.get(own[0], ()))
    if other[0] not in reachable(own[0]) and not is_shared:
        yield f"{own[0]} may not use {other[0]}"
    if is_pure(path) and included.startswith((*FETCHERS, "platform/")):
        yield f"it is pure, and {included} does I/O"
    if other[0] == "engine" and other[1] in engines:
        if own[0] != "engine" or other[1] not in (own[1], BUILT_ON.get(own[1])):
            yield f"{included} is that engine's own: ask Engine for a trait"
    elif included.startswith("engine/torch/") and own[0] != "engine":
        yield f"{included} is for engines only"
    if other[0] == "launch" and len(other) > 2 and not path.startswith(KNOWS_FORMS):
        yield f"{included} is that form's own: use Launch"


def is_pure(path: str) -> bool:
    return path.startswith(PURE) and not path.startswith(FETCHERS)


def file_faults(path: str, text: str, engines: set[str]) -> Iterator[str]:
    if path.split("/")[0] not in ARROWS:
        yield f"its folder has no entry in {Path(__file__).name}"
        return
    for included in re.findall(r'#include "([^"]+/[^"]+)"', text):
        yield from include_faults(path, included, engines)
    if not path.startswith("platform/net/") and NETWORK.search(text):
        yield "only platform/net includes Asio, Beast, curl and OpenSSL"
    if is_pure(path) and IMPURE.search(text):
        yield "it is pure: it has no I/O and no clock"
    if re.search(
        r'(engine(->|\.)name\(\)|traits(\(\))?\.(name|title|program)) [!=]= "|find_engine\("', text
    ):
        yield "it picks an engine by name: ask Engine for a trait"


def source_faults(sources: Sources) -> Iterator[str]:
    engines = engines_in(sources)
    for path, text in sources.items():
        yield from (f"src/{path}: {fault}" for fault in file_faults(path, text, set(engines)))
    for engine, names in engines.items():
        outside = [path for path in sources if not path.startswith(f"engine/{engine}/")]
        naming = [path for path in outside if names.search(sources[path])]
        if engine != "generic" and len(naming) > MAX_FILES_NAMING_AN_ENGINE:
            yield (
                f"{engine} is named in {len(naming)} files outside its folder, over the limit of "
                f"{MAX_FILES_NAMING_AN_ENGINE}: {' '.join(naming)}"
            )


def size_faults(files: list[Path]) -> Iterator[str]:
    for folder, count in Counter(file.parent for file in files).items():
        if count > MAX_FILES_IN_A_FOLDER:
            yield f"{folder} has {count} files, over the limit of {MAX_FILES_IN_A_FOLDER}: split it"


def main() -> str | None:
    tops = ("src", "tests", "bench", "scripts", "docs", "deploy")
    files = [
        file.relative_to(ROOT)
        for top in tops
        for file in sorted((ROOT / top).rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    ]
    sources = {
        str(file.relative_to("src")): (ROOT / file).read_text()
        for file in files
        if file.parts[0] == "src" and file.suffix in (".h", ".cpp")
    }
    return "\n".join([*source_faults(sources), *size_faults(files)]) or None


if __name__ == "__main__":
    sys.exit(main())
