# What every platform needs. The namespace is OpenShift's, and is not created here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
  - drain.yaml
  - rbac.yaml
  - network.yaml
  - deployment.yaml
components:
  - ../components/tech-preview
