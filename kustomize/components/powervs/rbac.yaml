apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-powervs
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ibmpowervsclusters.infrastructure.cluster.x-k8s.io]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-powervs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-powervs
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-powervs
  namespace: openshift-cluster-api
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [ibmpowervsclusters]
    verbs: [list, watch, create]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [capi-ibmcloud-controller-manager]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [ibmpowervsclusters/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-powervs
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-powervs
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
