"""What `watch` reads, made by hand: the files of a cgroup, and the metrics of an engine."""

MIB = 2**20
VERSION_2 = {
    "memory.max": 1000 * MIB,
    "memory.current": 600 * MIB,
    "memory.peak": 700 * MIB,
    "memory.stat": f"anon {300 * MIB}\nfile {290 * MIB}\n"
    f"shmem {40 * MIB}\ninactive_file {100 * MIB}",
    "memory.events": "oom 2\noom_kill 2",
    "memory.pressure": "some avg10=0.00 avg60=0.00 avg300=0.00 total=1500000\nfull total=1",
    "cgroup.procs": 4242,
}
VERSION_1 = {
    "memory.limit_in_bytes": 1000 * MIB,
    "memory.usage_in_bytes": 600 * MIB,
    "memory.stat": f"inactive_file 0\ntotal_rss {300 * MIB}\ntotal_cache {290 * MIB}\n"
    f"total_shmem {40 * MIB}\ntotal_inactive_file {100 * MIB}",
    "memory.oom_control": "oom_kill_disable 0\noom_kill 2",
}
VLLM = """vllm:num_requests_running{engine="0",model_name="a} b"} 3.0
vllm:num_requests_running{engine="1"} 4.0
vllm:num_requests_waiting{engine="0"} 2.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.5
vllm:num_preemptions_total{engine="0"} 6.0
vllm:generation_tokens_total{engine="0"} 1e3
"""
SGLANG = """sglang:num_running_reqs{tp_rank="0"} 7
sglang:num_queue_reqs{tp_rank="0"} 2
sglang:token_usage{tp_rank="0"} 0.5
sglang:num_retracted_requests_total 6
"""


def cgroup(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / "draft").write_text(f"{text}\n")
        (folder / "draft").rename(folder / name)
    return folder
