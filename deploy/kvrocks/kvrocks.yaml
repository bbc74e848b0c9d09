apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kvrocks
spec:
  serviceName: kvrocks
  replicas: 1
  selector:
    matchLabels: {app: kvrocks}
  template:
    metadata:
      labels: {app: kvrocks}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kvrocks
          image: apache/kvrocks:2.14.0
          command: [kvrocks, -c, /settings/kvrocks.conf, --dir, /data, --bind, 0.0.0.0, --requirepass, $(PASSWORD)]
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: redis, key: password}}}
          ports:
            - {name: kvrocks, containerPort: 6666}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          readinessProbe:
            tcpSocket: {port: kvrocks}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: data, mountPath: /data}
      volumes:
        - {name: settings, configMap: {name: kvrocks}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 150Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: kvrocks
spec:
  selector: {app: kvrocks}
  ports:
    - {name: kvrocks, port: 6666}
