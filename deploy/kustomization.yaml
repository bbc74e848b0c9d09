# kubectl apply -k deploy. It is here, and not in kubernetes/, so that it can include Prometheus's files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harvester

resources:
  - kubernetes/redis.yaml
  - kubernetes/scheduler.yaml
  - kubernetes/worker.yaml
  - kubernetes/scaling.yaml
  - kubernetes/serve.yaml
  - kubernetes/prometheus.yaml

# Name the image that you built and pushed.
images:
  - name: harvester
    newName: registry.example.com/harvester
    newTag: local

configMapGenerator:
  - name: prometheus
    files: [prometheus/prometheus.yml, prometheus/alerts.yml]

# What all of Harvester's own pods have in common.
patches:
  - path: kubernetes/common.yaml
    target: {kind: Deployment, name: scheduler|worker|serve}
