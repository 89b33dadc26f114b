# The whole deployment for OpenShift on bare metal.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
components:
  - ../components/baremetal
  - ../components/monitoring
