# What keeps workers drained. It outlives the manager for as long as the placeholder does.
#
# Cluster API drains as OpenShift's account capi-controllers, which from 4.23 may only read and patch Nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-drain
rules:
  - apiGroups: [""]
    resources: [persistentvolumes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-drain
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-drain
subjects:
  - kind: ServiceAccount
    name: capi-controllers
    namespace: openshift-cluster-api
---
# The placeholder is Pending for ever, so it looks like something to tidy away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: infracluster-controller-keep-placeholder
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [DELETE, UPDATE]
        resources: [machines]
  matchConditions:
    # Not by resourceNames, since the deletion of a whole collection has no name.
    - name: the-placeholder
      expression: oldObject.metadata.name == 'infracluster-controller-drain-placeholder'
    - name: not-by-its-controllers
      expression: >-
        !(request.userInfo.username in [
        'system:serviceaccount:openshift-cluster-api:capi-manager',
        'system:serviceaccount:kube-system:generic-garbage-collector',
        'system:serviceaccount:kube-system:namespace-controller'])
  variables:
    - name: annotations
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: labels
      expression: "has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}"
  validations:
    - expression: >-
        request.operation != 'DELETE' || has(oldObject.metadata.deletionTimestamp) ||
        'infracluster.openshift.io/removable' in variables.annotations
      message: >-
        Without this Machine, Cluster API deletes a worker's server and does not drain its Node. If no Cluster API
        worker is left, annotate the Machine with infracluster.openshift.io/removable=true, and delete it again.
    - expression: >-
        request.operation != 'UPDATE' || ['cluster.x-k8s.io/control-plane', 'cluster.x-k8s.io/cluster-name'].all(key,
        !(key in variables.labels) || has(object.metadata.labels) && key in object.metadata.labels)
      message: Without that label on this Machine, Cluster API deletes a worker's server and does not drain its Node.
    - expression: >-
        request.userInfo.username != 'system:serviceaccount:openshift-cluster-api:infracluster-controller' ||
        object.spec == oldObject.spec && object.metadata.labels == variables.labels &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.annotations.all(key, key == 'cluster.x-k8s.io/skip-remediation' ||
        key in variables.annotations && variables.annotations[key] == object.metadata.annotations[key])
      message: infracluster-controller may only keep health checks off the placeholder.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: infracluster-controller-keep-placeholder
spec:
  policyName: infracluster-controller-keep-placeholder
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-cluster-api
