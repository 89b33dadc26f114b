# The deployment for vSphere on OpenShift 4.16, whose admission policies are still in beta.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../vsphere
components:
  - ../components/openshift-4.16
