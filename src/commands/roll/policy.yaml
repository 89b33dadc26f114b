# RBAC cannot tell a worker from the control plane, or a dry run from a write.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: infracluster-roll}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [machine.openshift.io, cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [machines]
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [leases]}
  matchConditions:
    - name: by-the-roll
      expression: request.userInfo.username == 'system:serviceaccount:infracluster-roll:infracluster-roll'
  variables:
    - name: versions
      expression: "[object, oldObject].filter(each, each != null)"
    - name: kind
      expression: request.resource.resource
  validations:
    - expression: variables.kind != 'leases' || variables.versions.all(each, each.metadata.name.startsWith('infracluster-roll-'))
      message: A roll may write only its own Leases.
    - expression: variables.kind != 'machines' || request.operation != 'CREATE' || request.dryRun
      message: A roll may create a Machine only as a dry run.
    - expression: >-
        variables.versions.all(each, !has(each.metadata.labels) || each.metadata.labels.all(key,
        !(key in ['node-role.kubernetes.io/master', 'node-role.kubernetes.io/control-plane', 'cluster.x-k8s.io/control-plane']) &&
        !(key == 'machine.openshift.io/cluster-api-machine-role' && each.metadata.labels[key] == 'master')))
      message: A roll may not touch the control plane.
    - expression: >-
        variables.kind != 'machines' || request.operation == 'CREATE' ||
        has(oldObject.metadata.ownerReferences) && oldObject.metadata.ownerReferences.exists(owner, owner.kind == 'MachineSet')
      message: A roll may touch only the Machines of a set.
    - expression: >-
        variables.kind != 'machines' || request.operation != 'UPDATE' ||
        object.spec.?providerID == oldObject.spec.?providerID && object.spec.?providerSpec == oldObject.spec.?providerSpec &&
        object.spec.?infrastructureRef == oldObject.spec.?infrastructureRef &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers
      message: A roll may not give a Machine another server, or remove its finalizer.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: infracluster-roll}
spec: {policyName: infracluster-roll, validationActions: [Deny]}
