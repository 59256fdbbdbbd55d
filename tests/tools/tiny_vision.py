"""A random-weight vision projector for the tiny model, and images to show it."""

import base64
import struct
import zlib
from pathlib import Path

from hollow_gguf import write_gguf

PATCH, WIDTH, MODEL_WIDTH = 16, 32, 128


def write_projector(path: Path) -> Path:
    """As in Pixtral, an image takes a token for each patch and one for each row of patches."""
    vision = {
        "embedding_length": WIDTH,
        "feed_forward_length": 2 * WIDTH,
        "block_count": 1,
        "projection_dim": MODEL_WIDTH,
        "attention.head_count": 2,
        "attention.layer_norm_epsilon": 1e-5,
        "image_size": 512,
        "patch_size": PATCH,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    shapes = {
        "v.patch_embd.weight": [PATCH, PATCH, 3, WIDTH],
        "v.token_embd.img_break": [MODEL_WIDTH],
        "v.blk.0.ffn_up.weight": [WIDTH, 2 * WIDTH],
        "v.blk.0.ffn_down.weight": [2 * WIDTH, WIDTH],
        "mm.1.weight": [WIDTH, MODEL_WIDTH],
        "mm.2.weight": [MODEL_WIDTH, MODEL_WIDTH],
        **{f"v.{norm}.weight": [WIDTH] for norm in ("pre_ln", "blk.0.ln1", "blk.0.ln2")},
        **{f"v.blk.0.attn_{part}.weight": [WIDTH, WIDTH] for part in ("q", "k", "v", "out")},
    }
    metadata = {
        "general.architecture": "clip",
        "clip.has_vision_encoder": True,
        "clip.projector_type": "pixtral",
        **{f"clip.vision.{name}": value for name, value in vision.items()},
    }
    tensors = [{"name": name, "shape": shape, "type": "F32"} for name, shape in shapes.items()]
    write_gguf({"metadata": metadata, "vocab_size": 300, "tensors": tensors}, path, 0)
    return path


def grey_png(width: int, height: int, shade: int = 0) -> str:
    """In base64."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes([shade]) * width) * height))
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")).decode()
