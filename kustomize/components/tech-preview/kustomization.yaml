# The marks that every object carries. Whatever adds objects includes this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs:
      app.kubernetes.io/name: infracluster-controller
commonAnnotations:
  exclude.release.openshift.io/internal-openshift-hosted: "true"
  include.release.openshift.io/self-managed-high-availability: "true"
  include.release.openshift.io/single-node-developer: "true"
  # Only a payload heeds it, and hack/manifests fits it to the payload's release.
  release.openshift.io/feature-set: TechPreviewNoUpgrade
