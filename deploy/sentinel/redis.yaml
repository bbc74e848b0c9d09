apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  replicas: 3
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: redis}}}
      containers:
        - name: redis
          command: [sh, /start/start.sh, server, $(POD).redis, "6379", redis-0.redis, "6379"]
          args: [--appendonly, "yes", --save, "", --maxmemory, 2gb, --maxmemory-policy, noeviction]
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          # A replica is ready once it has the data. So a rollout never restarts the primary while they are empty.
          readinessProbe:
            exec: {command: [sh, -c, valkey-cli role | grep -qx -e master -e connected]}
          volumeMounts:
            - {name: start, mountPath: /start}
        - name: sentinel
          image: valkey/valkey:8.1.5-alpine
          command: [sh, /start/start.sh, sentinel, $(POD).redis, "26379", redis-0.redis, "6379"]
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: redis, key: password}}}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          livenessProbe:
            tcpSocket: {port: 26379}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: start, mountPath: /start}
            - {name: data, mountPath: /data}
      volumes:
        - {name: start, configMap: {name: sentinel}}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  publishNotReadyAddresses: true
