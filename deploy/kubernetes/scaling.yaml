# The scheduler keeps the RQ queue short, so the queue's length says little. The work waits outside it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef:
    name: worker
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.harvester.svc:9090
        query: max(harvester_overdue_sites + harvester_waiting_sitemaps)
        threshold: "200" # to a pod: twice its slots
        ignoreNullValues: "false" # no data is an error, not an idle fleet
