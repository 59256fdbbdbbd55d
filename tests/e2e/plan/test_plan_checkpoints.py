"""Models in the Hugging Face layout: on disk, on the Hub, and built in."""

import json
import os

import pytest

import live_transformers
from harness import oomless
from hollow_checkpoint import CONFIG, write_safetensors
from loopback_hub import TOKEN, hub_with

SHARDS = {
    "model-00001-of-00002.safetensors": {"model.embed_tokens.weight": [32000, 1024]},
    "model-00002-of-00002.safetensors": {
        f"model.layers.{i % 4}.mlp.part_{i}_proj.weight": [64, 128] for i in range(2000)
    },
}
WEIGHTS = 2 * (32000 * 1024 + 2000 * 64 * 128)
EMBEDDINGS = 2 * 2 * 32000 * 1024
MATRICES = 4 * (2 * 1024 * 1024 + 2 * 1024 * 256 + 3 * 1024 * 4096)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    for name, shapes in SHARDS.items():
        write_safetensors(folder / name, shapes)
    homes = {tensor: name for name, shapes in SHARDS.items() for tensor in shapes}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    write_safetensors(folder / "consolidated.safetensors", {"the.same.again": [32000, 1024]})
    return folder


@pytest.fixture
def hub(folder, tmp_path):
    with hub_with({path.name: path for path in folder.iterdir()}, tmp_path) as server:
        yield server


def ask(model, env=None):
    return oomless("plan", "--json", "--engine", "transformers", "--gpus", 0, model, env=env)


def weights(result):
    assert result.returncode in (0, 1), result.stderr
    item = json.loads(result.stdout)["devices"][0]["items"]["weights"]
    return item["bytes"], item["basis"]


def with_config(tmp_path, **changes):
    path = tmp_path / "changed.json"
    path.write_text(json.dumps(CONFIG | changes))
    return path


def test_weights_come_from_the_shards_that_the_index_names(folder):
    assert weights(ask(folder)) == weights(ask(folder / "config.json")) == (WEIGHTS, "exact")


def test_weights_come_from_the_config_where_there_are_no_files(folder):
    for path in folder.glob("*.safetensors"):
        path.unlink()
    assert weights(ask(folder)) == (EMBEDDINGS + 2 * MATRICES + 4 * 2 * 2 * 1024, "estimated")


@pytest.mark.parametrize(
    ("config", "bits"),
    [
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, 4 + 20 / 128),
        ({"quant_method": "gptq", "bits": 8, "group_size": 128}, 8 + 24 / 128),
        ({"quant_method": "fp8"}, 8),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 4.5),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, 4.5),
        ({"quant_method": "fp8", "modules_to_not_convert": ["mlp", "self_attn"]}, 16),
    ],
)
def test_a_quantization_leaves_the_embeddings_whole(tmp_path, config, bits):
    size, _ = weights(ask(with_config(tmp_path, quantization_config=config)))
    assert size - EMBEDDINGS == pytest.approx(MATRICES * bits / 8, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"model_type": "novel"}, "novel"),
        ({"quantization_config": {"quant_method": "novel_bits"}}, "novel_bits"),
        ({"layer_types": ["full_attention", "novel_attention"] * 2}, "novel_attention"),
    ],
)
def test_what_is_not_modelled_has_no_figure(tmp_path, changes, named):
    result = ask(with_config(tmp_path, **changes))
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["verdict"]) == (1, "unknown") and named in answer["summary"]
    assert weights(result) == (None, "unknown") and answer["devices"][0]["peak_bytes"] is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_be_saved_by_any_editor(folder, encoding):
    text = json.dumps(CONFIG | {"note": "é😀"}, indent=2, ensure_ascii=False)
    (folder / "config.json").write_text(text, encoding=encoding, newline="\r\n")
    assert weights(ask(folder)) == (WEIGHTS, "exact")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: os.truncate(path, 1 << 20), "cut short"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
    ],
)
def test_a_damaged_shard_is_named(folder, damage, said):
    damage(folder / "model-00002-of-00002.safetensors")
    result = ask(folder)
    assert result.returncode == 2 and said in result.stderr and "00002-of" in result.stderr


def test_a_repository_is_read_by_range_through_redirects(hub):
    assert weights(ask("org/open", hub.env)) == (WEIGHTS, "exact")
    assert hub.storage.sent < WEIGHTS / 50


def test_a_gated_repository_needs_the_token_which_stays_at_the_hub(hub):
    assert "is gated" in ask("org/gated", hub.env).stderr
    assert weights(ask("org/gated", hub.env | {"HF_TOKEN": TOKEN})) == (WEIGHTS, "exact")
    assert set(hub.storage.tokens) == {None}


def test_a_server_may_ignore_ranges(hub):
    hub.storage.knows_ranges = False
    assert weights(ask("org/open", hub.env)) == (WEIGHTS, "exact")


def test_a_cut_reply_is_an_error_and_not_a_smaller_model(hub):
    hub.storage.cuts = "model-00002-of-00002.safetensors"
    result = ask("org/open", hub.env)
    assert (result.returncode, result.stdout) == (2, "") and hub.storage.cuts in result.stderr


def test_a_built_in_shape_stands_in_for_a_repository_that_cannot_be_read(hub):
    result = ask("meta-llama/Llama-3.1-8B-Instruct", hub.env)
    assert weights(result)[0] == pytest.approx(2 * 8_030_261_248, rel=1e-5)
    assert "built_in_shape" in result.stdout


@pytest.mark.optimized
def test_every_built_in_model_is_planned_offline():
    listed = json.loads(oomless("plan", "--list", "--json").stdout)
    assert len(listed["models"]) >= 30 and len(listed["gpus"]) >= 50
    for model in listed["models"]:
        options = ["--gpu", "B300", "--gpus", 8, "--host-memory", "1TiB", "--context", "4K"]
        result = oomless("plan", *options, model["name"], env={"HF_HUB_OFFLINE": "1"})
        assert result.stdout.startswith("Fits") or "cannot be split" in result.stdout, model["name"]


def test_a_near_miss_suggests_the_name():
    result = oomless("plan", "lama-3.1-8b", "--gpu", "L4")
    assert result.returncode == 2 and "Did you mean llama-3.1-8b?" in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not live_transformers.find_python(), reason="transformers is not on PATH")
def test_caches_equal_those_of_the_real_transformers(tmp_path):
    kinds = ["llama", "gemma3_text", "gemma4_text", "qwen3_next", "jamba", "deepseek_v3", "mamba"]
    measured = live_transformers.measure(tmp_path, kinds)
    for kind in kinds:
        for cache in ("dynamic", "static"):
            planned = live_transformers.planned(tmp_path / kind, cache)
            assert planned["cache"] == measured[kind][cache], (kind, cache)
            assert planned["weights"] == pytest.approx(measured[kind]["weights"], rel=0.005)
