"""A small model that gives real answers: downloaded from the Hub, and written as a GGUF."""

import itertools
import json
import os
import struct
import urllib.request
from pathlib import Path
from typing import Any

from hollow_gguf import DEFAULT_ALIGNMENT, Tensor, pack_header, round_up

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN_NORMAL, TOKEN_CONTROL = 1, 3
NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def download(name: str) -> bytes:
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    with urllib.request.urlopen(f"{endpoint}/{REPOSITORY}/resolve/main/{name}", None, 300) as reply:
        return bytes(reply.read())


def describe(config: dict[str, Any]) -> dict[str, Any]:
    tokenizer = json.loads(download("tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [TOKEN_CONTROL if i in special else TOKEN_NORMAL for i in range(len(vocabulary))]
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    return {
        "general.architecture": "llama",
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "llama.rope.freq_base": float(config["rope_theta"]),
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": sorted(vocabulary, key=vocabulary.get),
        "tokenizer.ggml.token_type": kinds,
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": json.loads(download("tokenizer_config.json"))["chat_template"],
    }


def convert(name: str, shape: list[int], data: bytes, head_size: int) -> tuple[Tensor, bytes]:
    """From BF16 to F32, which a build for any CPU runs three times as fast."""
    for theirs, ours in NAMES.items():
        name = name.replace(theirs, ours)
    if "attn_q" in name or "attn_k" in name:  # llama.cpp rotates neighbours, and not halves.
        size, half = 2 * shape[1], head_size // 2
        heads = range(0, shape[0], head_size)
        rows = [head + i + side for head in heads for i in range(half) for side in (0, half)]
        data = b"".join(data[row * size : (row + 1) * size] for row in rows)
    widened = bytearray(2 * len(data))
    widened[2::4], widened[3::4] = data[0::2], data[1::2]
    return Tensor(name, tuple(reversed(shape)), "F32"), bytes(widened)


def fetch_real_model(folder: Path) -> Path:
    """Downloads 270 MB, unless the model is in `folder` already. Raises OSError without a Hub."""
    path = folder / "smollm2-135m.gguf"
    if path.exists():
        return path
    config = json.loads(download("config.json"))
    weights = download("model.safetensors")
    start = 8 + struct.unpack_from("<Q", weights)[0]
    head_size = config["hidden_size"] // config["num_attention_heads"]
    converted = []
    for name, entry in json.loads(weights[8:start]).items():
        if name != "__metadata__":
            first, end = (start + offset for offset in entry["data_offsets"])
            converted.append(convert(name, entry["shape"], weights[first:end], head_size))
    *offsets, _ = itertools.accumulate((len(data) for _, data in converted), initial=0)
    header = pack_header(describe(config), [tensor for tensor, _ in converted], offsets)
    folder.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    with partial.open("wb") as out:
        out.write(header.ljust(round_up(len(header), DEFAULT_ALIGNMENT), b"\0"))
        out.writelines(data for _, data in converted)
    return partial.rename(path)
