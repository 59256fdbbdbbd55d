"""The main job: the burst that the bare engine fails."""

import pytest

from burst import run_burst

pytestmark = pytest.mark.slow
ENGINES = ["-c 8192", "-c 8192 -np 8 -kvu --cache-ram 0"]
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 6))]


@pytest.mark.parametrize("flags", ENGINES)
def test_the_bare_engine_loses_requests(bare, flags):
    server = bare(flags)
    assert run_burst(server.url, 1)["failed"] > 0
    assert "Context size has been exceeded" in server.log


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", ENGINES)
def test_the_guarded_engine_loses_none(guarded, flags, seed):
    server = guarded(flags)
    assert run_burst(server.url, seed)["completed"] == 60
    server.wait_for(running=0)
    assert server.metric("oomless_kv_reserved_tokens") == 0
