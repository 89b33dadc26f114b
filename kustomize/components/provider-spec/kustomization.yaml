# Reading the control plane's providerSpec. The platforms that need it include this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
components:
  - ../tech-preview
