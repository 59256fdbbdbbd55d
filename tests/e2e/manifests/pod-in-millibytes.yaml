apiVersion: v1
kind: Pod
metadata:
  name: try-vllm
spec:
  restartPolicy: Never
  containers:
  - name: vllm
    image: vllm/vllm-openai
    command: [python3, -m, vllm.entrypoints.openai.api_server]
    args: [--model, Qwen/Qwen2.5-0.5B-Instruct, --port, "9000"]
    resources:
      limits:
        memory: 16000m
        nvidia.com/gpu: 1
