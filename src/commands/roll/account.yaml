# The roll's account. It can write to no MachineSet, and read no Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: infracluster-roll
  # Or the cluster's default node selector would keep the Pod off the control plane.
  annotations: {openshift.io/node-selector: ""}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: infracluster-roll, namespace: infracluster-roll}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: infracluster-roll}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions, infrastructures], verbs: [list]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [list]}
  - {apiGroups: [operator.openshift.io], resources: [machineconfigurations], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: infracluster-roll}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: infracluster-roll}
subjects: [{kind: ServiceAccount, name: infracluster-roll, namespace: infracluster-roll}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: infracluster-roll, namespace: openshift-machine-api}
rules:
  - {apiGroups: [machine.openshift.io], resources: [machinesets], verbs: [list, watch]}
  # It creates a Machine only as a dry run.
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: infracluster-roll, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: infracluster-roll}
subjects: [{kind: ServiceAccount, name: infracluster-roll, namespace: infracluster-roll}]
