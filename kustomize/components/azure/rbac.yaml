apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-azure
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - azureclusters.infrastructure.cluster.x-k8s.io
      - azureclusteridentities.infrastructure.cluster.x-k8s.io
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-azure
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-azure
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-azure
  namespace: openshift-cluster-api
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters]
    verbs: [list, watch, create]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [capz-controller-manager]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusters/status]
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [azureclusteridentities]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [capz-manager-bootstrap-credentials]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [capz-manager-cluster-credential]
    verbs: [list, watch, patch]
  # RBAC cannot limit a create by name, so the component own-secrets does.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-azure
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-azure
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
