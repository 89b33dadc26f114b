# For OpenShift 4.16, whose admission policies are still in beta.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      group: admissionregistration.k8s.io
    patch: |-
      - op: replace
        path: /apiVersion
        value: admissionregistration.k8s.io/v1beta1
