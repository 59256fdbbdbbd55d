"""What requests take outside the KV pool."""

import subprocess
import sys
import time
from pathlib import Path

from harness import chat, eventually
from workspace import OOMLESS

HOG = "import sys\nfor line in sys.stdin: held = b'x' * int(line)"


def test_logprobs_have_a_budget(guarded):
    server = guarded("-c 32768", "--scratch-memory 100MiB")
    error = server.post(chat(max_tokens=1000, n_probs=300)).json()["error"]
    assert error["param"] == "logprobs" and "100 MiB" in error["message"]
    replies = [server.post(chat(max_tokens=15000, n_probs=50, stream=True)) for _ in range(2)]
    server.wait_for(running=1, waiting=1)
    assert server.post(chat(max_tokens=1)).status == 200
    for reply in replies:
        reply.close()


def test_nothing_starts_while_memory_is_near_its_limit(bare, fronting):
    with subprocess.Popen([sys.executable, "-c", HOG], stdin=subprocess.PIPE, text=True) as hog:
        gateway = fronting(bare().url, f"--pid {hog.pid} --host-memory 100MiB")
        print(100 << 20, file=hog.stdin, flush=True)
        eventually(lambda: gateway.metric("oomless_memory_held") == 1)
        reply = gateway.post(chat(max_tokens=1))
        gateway.wait_for(running=0, waiting=1)
        print(0, file=hog.stdin, flush=True)
        assert reply.status == 200
        assert gateway.metric("oomless_memory_held") == 0


def test_a_full_gpu_stops_admission_only_while_its_use_grows(guarded, tmp_path):
    def use(mib):
        (tmp_path / "next").write_text(str(mib << 20))
        (tmp_path / "next").replace(tmp_path / "used")

    (tmp_path / "libnvidia-ml.so.1").symlink_to(Path(OOMLESS).parent / "tests/libfake_nvml.so")
    use(22_340)  # 97% of 23,034 MiB.
    env = {"LD_LIBRARY_PATH": str(tmp_path), "FAKE_NVML_USED": str(tmp_path / "used")}
    server = guarded(options="--gpus 0", env=env)
    time.sleep(1)  # Several samples.
    assert server.post(chat(max_tokens=1)).status == 200
    assert "admitting nothing new" not in server.log

    use(22_900)
    eventually(lambda: server.metric("oomless_memory_held") == 1)
    reply = server.post(chat(max_tokens=1))
    server.wait_for(running=0, waiting=1)
    use(22_340)
    assert reply.status == 200
    assert "use of GPU memory has grown to 22.4 GiB of 22.5 GiB" in server.log
