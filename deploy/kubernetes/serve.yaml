apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: 1
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      containers:
        - name: harvester
          args: [serve, --host=0.0.0.0, --port=8180]
          env:
            - name: HARVESTER_API_TOKEN # without the secret, the API only reads, and the pages have no login
              valueFrom:
                secretKeyRef: {name: api, key: token, optional: true}
          ports:
            - {name: http, containerPort: 8180}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          # Not /readyz: the pod must stay in its Service to report that Redis is down.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: serve
spec:
  selector: {app: serve}
  ports:
    - {name: http, port: 8180}
