# The Sentinel component needs `podManagementPolicy` and `clusterIP` as they are here. Neither can change once applied.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: valkey/valkey:8.1.5-alpine
          args: [
            valkey-server, --requirepass, $(REDISCLI_AUTH), --appendonly, "yes", --save, "",
            --maxmemory, 2gb, --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 500m, memory: 3Gi}
            limits: {memory: 4Gi} # rewriting the append-only file can take twice maxmemory
          readinessProbe:
            exec: {command: [sh, -c, valkey-cli ping | grep -q PONG]}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis} # passes while a big store loads
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  clusterIP: None
  selector: {app: redis}
  ports:
    - {name: redis, port: 6379}
