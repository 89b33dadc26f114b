# Only for a cluster whose payload does not ask for openstack-cloud-credentials already.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - credentials-request.yaml
components:
  - ../tech-preview
