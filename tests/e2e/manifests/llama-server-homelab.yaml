apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama
spec:
  replicas: 1
  selector:
    matchLabels: {app: llama}
  template:
    metadata:
      labels: {app: llama}
    spec:
      initContainers:
        - name: download
          image: curlimages/curl:8.10.1
          command: [sh, -c, "test -f /models/model.gguf"]
      containers:
        - name: app
          image: ghcr.io/ggml-org/llama.cpp:server-cuda-b9222
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: LLAMA_ARG_MODEL, value: /models/model.gguf}
            - {name: LLAMA_ARG_CTX_SIZE, value: "16384"}
            - {name: LLAMA_ARG_N_GPU_LAYERS, value: "99"}
            - {name: LLAMA_ARG_PORT, value: "8081"}
          resources:
            requests: {memory: 512Mi}
            limits: {memory: 1Gi}
          livenessProbe:
            tcpSocket: {port: 8081}
          readinessProbe:
            tcpSocket: {port: 8081}
          volumeMounts:
            - {name: models, mountPath: /models}
      volumes:
        - name: models
          hostPath: {path: /srv/models}
