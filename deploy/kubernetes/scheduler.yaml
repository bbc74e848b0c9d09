apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 2 # either can die
  selector:
    matchLabels: {app: scheduler}
  template:
    metadata:
      labels: {app: scheduler}
    spec:
      containers:
        - name: harvester
          args: [scheduler]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          # Readiness only: a restart would not mend Redis, for which the process waits by itself.
          readinessProbe:
            exec: {command: [harvester, status, --json]}
            periodSeconds: 30
            timeoutSeconds: 20
