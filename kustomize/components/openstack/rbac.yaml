apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: infracluster-controller-openstack
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [openstackclusters.infrastructure.cluster.x-k8s.io]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [proxies]
    resourceNames: [cluster]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: infracluster-controller-openstack
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller-openstack
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-cluster-api
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters]
    verbs: [list, watch, create]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [capo-controller-manager]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [openstack-cloud-credentials]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-openstack
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-machine-api
rules:
  - apiGroups: [machine.openshift.io]
    resources: [machines]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-machine-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-openstack
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-config
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cloud-provider-config]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-config
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-openstack
subjects:
  - kind: ServiceAccount
    name: infracluster-controller
    namespace: openshift-cluster-api
