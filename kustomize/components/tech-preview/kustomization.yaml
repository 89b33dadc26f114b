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
  # DevPreviewNoUpgrade is left out: 4.15 does not know it, and would drop the manifest.
  release.openshift.io/feature-set: CustomNoUpgrade,TechPreviewNoUpgrade
