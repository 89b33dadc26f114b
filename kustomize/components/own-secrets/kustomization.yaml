# Limits the Secrets that the manager may write, where RBAC cannot.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
