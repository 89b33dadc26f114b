# RBAC cannot limit a create. Without this, the manager's account could make a Machine that takes over a worker's
# server or Node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: infracluster-controller-own-machine
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [machines]
  matchConditions:
    - name: by-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:openshift-cluster-api:infracluster-controller'
  validations:
    - expression: object.metadata.name == 'infracluster-controller-drain-placeholder'
      message: infracluster-controller may create only the drain's placeholder.
    - expression: >-
        object.spec.infrastructureRef.name == object.metadata.name &&
        object.spec.bootstrap.dataSecretName == object.metadata.name &&
        !has(object.spec.bootstrap.configRef) && !has(object.spec.providerID)
      message: The placeholder of infracluster-controller may refer to nothing that exists.
    - expression: >-
        !has(object.metadata.ownerReferences) && 'cluster.x-k8s.io/control-plane' in object.metadata.labels &&
        object.metadata.labels.all(key,
        key in ['cluster.x-k8s.io/control-plane', 'cluster.x-k8s.io/cluster-name', 'app.kubernetes.io/managed-by'])
      message: The placeholder of infracluster-controller may belong to no set.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: infracluster-controller-own-machine
spec:
  policyName: infracluster-controller-own-machine
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-cluster-api
