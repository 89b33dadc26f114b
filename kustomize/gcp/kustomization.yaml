# The whole deployment for OpenShift on GCP.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components:
  - ../components/gcp
  - ../components/monitoring
