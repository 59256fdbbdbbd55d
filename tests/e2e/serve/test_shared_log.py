"""The gateway's lines and a wrapped engine's, in one log."""

import re

from harness import chat, eventually
from workspace import OOMLESS, free_port

ENGINE = """#!/bin/sh
step() {{ touch {0}/$1; until [ -e {0}/after-$1 ]; do sleep 0.02; done; }}
printf 'first half, ' >&2; printf 'on standard '
step line
echo 'second half' >&2; echo output; printf '\\rbar 10%%' >&2
step bar
printf 'last words' >&2; touch {0}/end
exec sleep 600
"""


def test_no_line_lands_inside_another(launch, tmp_path):
    (program := tmp_path / "vllm").write_text(ENGINE.format(tmp_path))
    program.chmod(0o755)
    port = free_port()
    words = [OOMLESS, "serve", "--gpu", "H100", "--force", "--listen", port, "--"]
    server = launch([*words, program, "serve", "qwen3-8b"], port).wait_until_ready("/livez")
    for step in ("line", "bar"):
        eventually((tmp_path / step).exists)
        if step == "bar":
            eventually(lambda: "bar 10%" in server.log)
        assert server.post(chat(), headers={"X-Request-Id": step}).status == 503
        eventually(lambda step=step: f"request={step}" in server.log)
        (tmp_path / f"after-{step}").touch()
    eventually((tmp_path / "end").exists)
    server.stop()
    others = [line for line in server.log.splitlines() if not re.match(r"[-\d]+T\S+ oomless", line)]
    expected = ["bar 10%", "first half, second half", "last words", "on standard output"]
    assert sorted(filter(None, others)) == expected
