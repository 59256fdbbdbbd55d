apiVersion: v1
kind: ConfigMap
metadata:
  name: scripts
data:
  run.sh: |
    #!/bin/bash
    uv pip install vllm
    FLAGS="-tp $1 --max-model-len 4096"
    vllm serve Qwen/Qwen3-14B $FLAGS > /tmp/engine.log 2>&1 &
    until curl -sf localhost:8000/health; do sleep 5; done
    vllm bench serve --model Qwen/Qwen3-14B
---
apiVersion: batch/v1
kind: Job
metadata:
  name: benchmark
spec:
  template:
    spec:
      restartPolicy: Never
      hostIPC: true
      containers:
        - name: bench
          image: registry.example.com/cuda-python:12.8.1
          command: [/bin/bash, /scripts/run.sh, "2"]
          resources:
            limits: {nvidia.com/gpu: 2}
          volumeMounts:
            - {name: scripts, mountPath: /scripts}
      volumes:
        - name: scripts
          configMap: {name: scripts}
