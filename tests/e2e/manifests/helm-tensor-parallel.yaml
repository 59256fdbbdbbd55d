---
# Source: llm/templates/pdb.yaml
---
# Source: llm/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: qwen-llm
stringData:
  HF_TOKEN: hf_not_to_be_printed
---
# Source: llm/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: qwen-llm
data:
  MODEL: Qwen/Qwen3-32B
  TP: "2"
  CONTEXT: "16384"
---
# Source: llm/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen-llm
  labels:
    helm.sh/chart: llm-0.4.1
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: llm
  template:
    metadata:
      labels:
        app.kubernetes.io/name: llm
    spec:
      nodeSelector:
        nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      containers:
        - name: logs
          image: "fluent/fluent-bit:3.1"
          resources:
            requests:
              memory: 64Mi
        - name: llm
          image: "registry.example.com/mirror/vllm/vllm-openai:v0.10.2"
          args:
            - --model
            - $(MODEL)
            - --tensor-parallel-size=$(TP)
            - --max-model-len
            - $(MAX_LEN)
          envFrom:
            - configMapRef:
                name: qwen-llm
            - secretRef:
                name: qwen-llm
          env:
            - name: MAX_LEN
              valueFrom:
                configMapKeyRef:
                  name: qwen-llm
                  key: CONTEXT
          resources:
            limits:
              nvidia.com/gpu: 2
