# Scraping by the cluster's Prometheus, and the alerts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - service-monitor.yaml
  - alerts.yaml
components:
  - ../tech-preview
