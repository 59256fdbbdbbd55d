apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-eval
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          initContainers:
            - name: engine
              restartPolicy: Always
              image: vllm/vllm-openai:v0.19.0
              args: [Qwen/Qwen3-8B, --max-model-len, 8K]
              resources:
                limits: {memory: 6e10, nvidia.com/gpu: 1}
          containers:
            - name: eval
              image: registry.example.com/eval:2.3.0
              resources:
                requests: {memory: 12Gi}
