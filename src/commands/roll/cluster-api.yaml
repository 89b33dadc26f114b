# What the account needs beside, for a set that Cluster API drives.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: infracluster-roll, namespace: openshift-cluster-api}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [machinesets], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch, patch, delete]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters, machinedrainrules], verbs: [list]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: infracluster-roll, namespace: openshift-cluster-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: infracluster-roll}
subjects: [{kind: ServiceAccount, name: infracluster-roll, namespace: infracluster-roll}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: infracluster-roll-cluster-api}
rules:
  # To ask whether Cluster API's account may drain.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: infracluster-roll-cluster-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: infracluster-roll-cluster-api}
subjects: [{kind: ServiceAccount, name: infracluster-roll, namespace: infracluster-roll}]
