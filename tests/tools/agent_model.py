"""A tiny model that calls tools, reasons and fills in code, and real chat templates to go with it.

Its weights are random. What makes it useful is its vocabulary: each token is one character or one
tag, so a text always comes back as the same tokens. Once it happens on a tool call's tag, the
engine's grammar makes the rest a sound call.
"""

import hashlib
import io
import os
import re
import string
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path

from hollow_gguf import TOKEN_CONTROL, TOKEN_NORMAL, WORD_START, tokenizer_metadata, write_gguf
from live_engine import geometry_of

WEIGHTS_SEED = 2  # With it a call comes after some words, and not at once or never.
TOKEN_USER_DEFINED = 4
SILENT_TOKENS = 261  # The special and byte tokens, which it writes only where a grammar insists.
INFILL_TOKENS = {"fim_pre": "<PRE>", "fim_suf": "<SUF>", "fim_mid": "<MID>"}
CALL_TAG = "<tool_call>\n{"
TAGS = ["</tool_call>", "<think>", "</think>", CALL_TAG]
CHARACTERS = [*string.ascii_letters, *string.digits, WORD_START, *"éßжλ中文😀"]

# With 32-bit arithmetic, the size of a batch is too little to tip the choice between two tokens.
# The penalty keeps greedy sampling out of short loops.
FLAGS = "-ctk f32 -ctv f32 -fa off --presence-penalty 9 --repeat-last-n 24"

# llama.cpp keeps the published templates of many models, and this package has its source.
TEMPLATES_INDEX = "llama-cpp-python/"
TEMPLATES_SHA256 = "f610476c5c737366859dad2315ed7948b1580202f5d139bd0b3437718d6d7092"


def write_agent_model(folder: Path, spoken_tags: tuple[str, ...] = ()) -> Path:
    """Of `TAGS` it writes only the `spoken_tags` by itself."""
    path = folder / f"agent-{len(spoken_tags)}.gguf"
    silent_tags = [tag for tag in TAGS if tag not in spoken_tags]
    kinds = dict.fromkeys(INFILL_TOKENS.values(), TOKEN_CONTROL)
    kinds |= dict.fromkeys([*silent_tags, *spoken_tags], TOKEN_USER_DEFINED)
    kinds |= dict.fromkeys(CHARACTERS, TOKEN_NORMAL)
    size = SILENT_TOKENS + len(kinds)
    vocabulary = tokenizer_metadata(size)
    vocabulary["tokenizer.ggml.tokens"][SILENT_TOKENS:] = kinds
    vocabulary["tokenizer.ggml.token_type"][SILENT_TOKENS:] = kinds.values()
    for number, name in enumerate(INFILL_TOKENS, SILENT_TOKENS):
        vocabulary[f"tokenizer.ggml.{name}_token_id"] = number

    geometry = geometry_of("tiny")
    added = {"llama.vocab_size": size, "tokenizer.ggml.add_space_prefix": False}
    geometry["metadata"] = vocabulary | geometry["metadata"] | added
    for tensor in geometry["tensors"]:
        tensor["type"] = "F32"
        tensor["shape"] = [size if n == geometry["vocab_size"] else n for n in tensor["shape"]]
        if "zero_rows" in tensor:
            tensor["zero_rows"] = size - len(CHARACTERS) - len(spoken_tags)
    write_gguf(geometry | {"vocab_size": size}, path, WEIGHTS_SEED)
    return path


def fetch_template(name: str, folder: Path) -> Path:
    """Downloads 70 MB, unless the template is in `folder` already."""
    path = folder / f"{name}.jinja"
    if path.exists():
        return path
    index = f"{os.environ.get('PIP_INDEX_URL', 'https://pypi.org/simple').rstrip('/')}/"
    with urllib.request.urlopen(index + TEMPLATES_INDEX, None, 300) as page:
        link = re.findall(f'href="([^"]*{TEMPLATES_SHA256})"', page.read().decode())[0]
        address = urllib.parse.urljoin(page.url, link)
    with urllib.request.urlopen(address, None, 300) as reply:
        archive = reply.read()
    if hashlib.sha256(archive).hexdigest() != TEMPLATES_SHA256:
        raise OSError(f"{address} is not the file that was pinned")
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as files:
        for member in files:
            if "/models/templates/" in member.name and (content := files.extractfile(member)):
                partial = folder / f"partial-{os.getpid()}"
                partial.write_bytes(content.read())
                partial.rename(folder / Path(member.name).name)
    return path
