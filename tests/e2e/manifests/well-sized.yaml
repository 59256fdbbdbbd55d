apiVersion: v1
kind: ConfigMap
metadata:
  name: engine
data:
  config.yaml: |
    max-model-len: 16384
    tensor-parallel-size: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet
spec:
  replicas: 4
  selector:
    matchLabels: {app: fleet}
  template:
    metadata:
      labels: {app: fleet}
    spec:
      nodeSelector:
        karpenter.k8s.aws/instance-gpu-name: l40s
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.19.0
          args: [Qwen/Qwen3-14B, --config, /etc/vllm/config.yaml]
          resources:
            limits: {memory: 32Gi, nvidia.com/gpu: 2}
          startupProbe:
            httpGet: {path: /health, port: 8000}
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /health, port: 8000}
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: config, mountPath: /etc/vllm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}
        - name: config
          configMap: {name: engine}
