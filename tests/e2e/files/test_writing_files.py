"""A write that fails or is cut off leaves the last file as it was."""

import os
import subprocess
from pathlib import Path

from harness import chat, eventually, oomless
from input_files import MEASURE, InputFiles
from workspace import OOMLESS, free_port

FULL_DISK = ("prlimit", "--fsize=512", "--core=0")


def test_a_full_disk_leaves_the_last_envelope_as_it_was(tmp_path):
    file = InputFiles("quality", tmp_path)

    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    for _ in range(2):
        assert file.run(command=MEASURE).returncode == 0
    before = files()
    result = file.run(*FULL_DISK, command=MEASURE)
    assert result.returncode == 2 and "envelope.json: File too large" in result.stderr
    assert files() == before and len(before) == 4


def test_cells_after_a_failed_write_say_why_they_were_skipped(tmp_path):
    command = MEASURE.replace("--prompt-tokens 20", "--prompt-tokens 20,30")
    result = InputFiles("quality", tmp_path).run(*FULL_DISK, command=command)
    assert "the envelope could not be written" in result.stderr and "no time" not in result.stderr


def test_a_kill_in_the_middle_of_a_write_leaves_the_last_envelope(bare, tmp_path):
    options = "--prompt-tokens 64 --requests 1"
    words = ["measure", "--out", tmp_path, *options.split(), bare().url]
    assert oomless(*words).returncode == 0
    before = (tmp_path / "envelope.json").read_bytes()
    # A full pipe in the draft's place holds the writer where it is.
    os.mkfifo(draft := tmp_path / "envelope.json.partial")
    with open(os.open(draft, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        pipe.write(bytes(1 << 20))
        with subprocess.Popen([OOMLESS, *words]) as writer:
            try:
                descriptors = Path(f"/proc/{writer.pid}/fd")
                eventually(lambda: draft in map(Path.resolve, descriptors.iterdir()))
            finally:
                writer.kill()
    assert (tmp_path / "envelope.json").read_bytes() == before


def test_a_full_disk_leaves_the_last_flight_record_and_the_gateway_serves(launch, tiny, tmp_path):
    path = InputFiles("flight record", tmp_path).path
    before = path.read_bytes()
    for _ in range(2):
        port = free_port()
        engine = ["llama-server", "-m", tiny, "-t", 1, "-c", 512, "--port", port]
        words = ["prlimit", "--fsize=65536", OOMLESS, "serve", "--flight-record", path, "--"]
        server = launch([*words, *engine], port).wait_until_ready()
        assert server.post(chat(max_tokens=1)).json()["usage"]["completion_tokens"] == 1
        assert "flight record is given up" in server.log and not server.stop()
    assert before in [one.read_bytes() for one in tmp_path.glob("flight.jsonl*")]
