apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.19.0
          command: ["/bin/sh", "-c"]
          args:
            - "vllm serve meta-llama/Llama-3.1-8B-Instruct --max-model-len 8192 --api-key $API_KEY"
          env:
            - name: API_KEY
              valueFrom:
                secretKeyRef: {name: chat, key: api-key}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits:
              cpu: "4"
              memory: 3G
              nvidia.com/gpu: "1"
          livenessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 30
          readinessProbe:
            httpGet: {path: /health, port: http}
---
apiVersion: v1
kind: Service
metadata:
  name: chat
spec:
  selector: {app: chat}
  ports:
    - {port: 80, targetPort: http}
