# The whole deployment for OpenShift on Azure.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components:
  - ../components/azure
  - ../components/monitoring
