# RBAC knows neither the name nor the type of a new Secret. Without this, the manager's account could create
# its Secret as another account's token, and then read it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: infracluster-controller-own-secrets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [secrets]
  matchConditions:
    - name: by-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:openshift-cluster-api:infracluster-controller'
  validations:
    - expression: object.metadata.name in ['capz-manager-cluster-credential', 'infracluster-controller-vsphere']
      message: infracluster-controller may write only its copy of the cloud's credentials.
    - expression: object.type == 'Opaque'
      message: infracluster-controller may write only Secrets of the type Opaque.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: infracluster-controller-own-secrets
spec:
  policyName: infracluster-controller-own-secrets
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-cluster-api
