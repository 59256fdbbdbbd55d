apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: llama-70b
spec:
  serviceName: llama-70b
  replicas: 2
  selector:
    matchLabels: &labels
      app: llama-70b
  template:
    metadata:
      labels: *labels
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: cloud.google.com/gke-accelerator
                    operator: In
                    values: [nvidia-h200-141gb, nvidia-h100-80gb]
      containers:
        - name: sglang
          image: lmsysorg/sglang:v0.5.2-cu126
          command: [bash, -lc]
          args:
            - |
              set -euo pipefail
              export NCCL_DEBUG=WARN; TP=4
              # The ordinal names this replica in the logs.
              echo "starting ${HOSTNAME##*-}" && \
              exec python3 -m sglang.launch_server \
                --model-path "${MODEL}" \
                --tp "$TP" --context-length ${CONTEXT:-32768} \
                --host 0.0.0.0 --port 30000 2>&1
          env:
            - {name: MODEL, value: meta-llama/Llama-3.3-70B-Instruct}
          resources:
            requests: &resources
              memory: 128Gi
              nvidia.com/gpu: 4
            limits:
              <<: *resources
              cpu: 32
          startupProbe: &health
            httpGet: {path: /health, port: 30000}
            periodSeconds: 5
            failureThreshold: 24
          readinessProbe:
            <<: *health
            failureThreshold: 3
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: models, mountPath: /models}
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 128Mi}
  volumeClaimTemplates:
    - metadata: {name: models}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 500Gi}
