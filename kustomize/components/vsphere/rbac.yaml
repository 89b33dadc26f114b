apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-vsphere
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [vsphereclusters.infrastructure.cluster.x-k8s.io]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-vsphere
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-vsphere
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-vsphere
  namespace: openshift-cluster-api
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters]
    verbs: [list, watch, create]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [capv-controller-manager]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [capv-manager-bootstrap-credentials]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [infracluster-controller-vsphere]
    verbs: [list, watch, patch]
  # RBAC cannot limit a create by name, so the component own-secrets does.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-vsphere
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-vsphere
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-vsphere
  namespace: openshift-config
rules:
  # It says whether the cluster verifies vCenter's certificate.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cloud-provider-config]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-vsphere
  namespace: openshift-config
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-vsphere
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
