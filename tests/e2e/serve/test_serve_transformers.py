"""The real `transformers serve`, which reserves nothing and so gets its pool from the plan."""

import re
import subprocess

import openai
import pytest

from harness import chat, letters
from live_transformers import find_python
from workspace import OOMLESS, ROOT, free_port


@pytest.mark.slow
@pytest.mark.skipif(not find_python(), reason="transformers is not on PATH")
def test_its_pool_is_what_the_memory_holds(launch, tmp_path):
    model, port = str(tmp_path / "model"), free_port()
    subprocess.run([find_python(), ROOT / "tests/tools/tiny_checkpoint.py", model], check=True)
    engine = ["transformers", "serve", model, "--port", port]
    words = [OOMLESS, "serve", "--gpus", 0, "--host-memory", "2GiB", "--", *engine]
    server = launch(words, port, {"HF_HUB_OFFLINE": "1"}).wait_until_ready()
    window = server.get("/v1/capacity").json()["max_context"]
    assert 1000 < window < 1 << 20 and re.search(f"--max-model-len {window}\\b", server.log)

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)
    ask = {"model": model, "messages": chat()["messages"], "max_tokens": 5}
    assert client.chat.completions.create(**ask).usage.completion_tokens == 5
    assert list(client.chat.completions.create(stream=True, **ask))[-1].choices[0].finish_reason
    long = {"messages": [{"role": "user", "content": letters(window + 1)}]}
    assert server.post(ask | long).error() == (400, "context_length_exceeded")
    beams = {"generation_config": '{"num_beams": 500}'}
    assert server.post(ask | beams).error() == (400, "invalid_request")
