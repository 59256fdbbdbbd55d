apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: edge
spec:
  selector:
    matchLabels: {app: edge}
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app: edge}
    spec:
      containers:
        - name: edge
          image: registry.example.com/edge-llm:1.4.2
          command: [oomless, serve, --listen, "0.0.0.0:8800", --]
          args: [llama-server, -hf, example/model-GGUF, -c, "8192", --cache-ram, "0"]
          resources:
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          livenessProbe:
            httpGet: {path: /livez, port: 8800}
          readinessProbe:
            httpGet: {path: /livez, port: 8800}
