apiVersion: apps/v1
kind: Deployment
metadata:
  name: ollama
spec:
  selector:
    matchLabels: {app: ollama}
  template:
    metadata:
      labels: {app: ollama}
    spec:
      containers:
        - name: ollama
          image: ollama/ollama:0.24.0
          env:
            - {name: OLLAMA_CONTEXT_LENGTH, value: "4096"}
            - {name: OLLAMA_NUM_PARALLEL, value: "2"}
          lifecycle:
            postStart:
              exec:
                command: [/bin/sh, -c, "sleep 5; ollama pull llama3.1"]
          livenessProbe:
            httpGet: {path: /, port: 11434}
