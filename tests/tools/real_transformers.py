"""Builds small models with the real Transformers, and reports what their caches hold.

Usage: real_transformers.py FOLDER CONTEXT USERS MODEL_TYPE...
Each model is saved in FOLDER/MODEL_TYPE, and has one line of JSON on standard output.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache, StaticCache

# Each takes the place of the default, in the configs that have it.
SMALL: dict[str, Any] = {
    "hidden_size": 128,
    "num_hidden_layers": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "intermediate_size": 192,
    "intermediate_size_mlp": 256,
    "shared_intermediate_size": 64,
    "vocab_size": 512,
    "vocab_size_per_layer_input": 512,
    "hidden_size_per_layer_input": 16,
    "max_position_embeddings": 1024,
    "original_max_position_embeddings": 1024,
    "sliding_window": 48,
    "attention_chunk_size": 48,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "num_experts": 4,
    "num_local_experts": 4,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
    "moe_intermediate_size": 64,
    "shared_expert_intermediate_size": 64,
    "moe_shared_expert_intermediate_size": 64,
    "kv_lora_rank": 32,
    "q_lora_rank": 48,
    "qk_rope_head_dim": 16,
    "qk_nope_head_dim": 32,
    "v_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "mamba_n_heads": 8,
    "mamba_num_heads": 8,
    "num_heads": 8,
    "mamba_head_dim": 32,
    "mamba_d_ssm": 256,
    "mamba_d_state": 16,
    "ssm_state_size": 16,
    "state_size": 16,
    "n_groups": 1,
    "mamba_chunk_size": 32,
    "chunk_size": 32,
}

# Defaults that would leave out the mechanism that a family is known for.
MIXED: dict[str, dict[str, Any]] = {
    "granitemoehybrid": {"layer_types": ["mamba", "mamba", "mamba", "attention"] * 2},
    "lfm2": {"full_attn_idxs": [2, 5]},
    "lfm2_moe": {"layer_types": ["conv", "conv", "conv", "full_attention"] * 2},
}


def small_config(model_type: str) -> Any:
    defaults = AutoConfig.for_model(model_type)
    given = {k: v for k, v in SMALL.items() if k in defaults.attribute_map or k in vars(defaults)}
    if "kv_lora_rank" in given:
        given["num_key_value_heads"] = given["num_attention_heads"]
        given.pop("head_dim", None)
    return AutoConfig.for_model(model_type, **given, **MIXED.get(model_type, {}))


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor) and value.is_floating_point():
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(part)


def cache_bytes(model: Any, cache: Any, context: int, users: int) -> int:
    """What the cache holds once a prompt and two more tokens have filled the context."""
    name = "past_key_values" if hasattr(model.config, "num_attention_heads") else "cache_params"
    with torch.no_grad():
        for length in (context - 2, 1, 1):
            model(torch.randint(3, 500, (users, length)), **{name: cache}, use_cache=True)
    held = tensors_in([vars(layer) for layer in cache.layers])
    return sum({t.data_ptr(): t.untyped_storage().nbytes() for t in held}.values())


def measure(model_type: str, folder: Path, context: int, users: int) -> dict[str, Any]:
    config = small_config(model_type)
    if getattr(config, "type_vocab_size", 0):
        return {"error": "it is an encoder"}
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    model.save_pretrained(folder / model_type, max_shard_size="2MB")
    return {
        "weights": sum(p.numel() * p.element_size() for p in model.parameters()),
        "dynamic": cache_bytes(model, DynamicCache(config=config), context, users),
        "static": cache_bytes(model, StaticCache(config, max_cache_len=context), context, users),
    }


def main() -> None:
    folder, context, users, *model_types = sys.argv[1:]
    for model_type in model_types:
        try:
            result = measure(model_type, Path(folder), int(context), int(users))
        except Exception as error:  # The library raises anything for a shape that it dislikes.
            result = {"error": f"{type(error).__name__}: {error}"[:200]}
        print(json.dumps({"type": model_type} | result), flush=True)


if __name__ == "__main__":
    main()
