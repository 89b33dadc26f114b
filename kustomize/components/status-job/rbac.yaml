# The checklist reads more than the manager does, so the Job has an account of its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: infracluster-controller-status
  namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-status
rules:
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusterversions, featuregates, infrastructures, proxies]
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [machine.openshift.io]
    resources: [controlplanemachinesets, machines, machinesets]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cloud-provider-config]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [machine-approver-capi]
    verbs: [list]
  # To ask whether Cluster API's account may drain.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-status
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-status
subjects:
  - kind: ServiceAccount
    name: infracluster-controller-status
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-status
  namespace: openshift-cluster-api
rules:
  - apiGroups: [cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # The names of the Secrets that a worker needs differ from cluster to cluster.
  - apiGroups: [""]
    resources: [pods, secrets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-status
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-status
subjects:
  - kind: ServiceAccount
    name: infracluster-controller-status
    namespace: openshift-cluster-api
