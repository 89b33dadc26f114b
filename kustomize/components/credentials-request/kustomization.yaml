# No release from 4.15 on needs this. If you have applied it, remove it with hack/uninstall:
# deleting the CredentialsRequest as it is deletes the Secret that CAPO uses.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - credentials-request.yaml
components:
  - ../tech-preview
