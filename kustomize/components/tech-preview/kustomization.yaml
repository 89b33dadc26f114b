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
  # The one mark under which every release has our namespace. `hack/manifests --release` widens it.
  release.openshift.io/feature-set: TechPreviewNoUpgrade
