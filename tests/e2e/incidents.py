"""The cases of incidents.txt: for each name a verdict, the setting of its fix, and its files."""

import re
from pathlib import Path

HERE = Path(__file__).parent


def read_cases():
    cases = {}
    for block in re.split("^=== ", (HERE / "incidents.txt").read_text(), flags=re.M)[1:]:
        head, _, body = block.partition("\n")
        name, verdict, *setting = head.split(" ", 2)
        parts = re.split(r"^--- (\S+)\n", body.rstrip("\n") + "\n", flags=re.M)
        files = dict(zip(["log", *parts[1::2]], parts[::2], strict=True))
        cases[name] = (verdict, setting, files)
    return cases


CASES = read_cases()


def write(folder, files, encode=str.encode):
    for name, text in files.items():
        (folder / name).write_bytes(encode(text))
    return [folder / name for name in files]
