# A Job that fails unless `status` is well, as the health check of a GitOps sync.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - job.yaml
components:
  - ../tech-preview
