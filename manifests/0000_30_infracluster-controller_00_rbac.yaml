# Generated from kustomize/default by hack/manifests. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-keep-placeholder
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject.metadata.name == 'infracluster-controller-drain-placeholder'
    name: the-placeholder
  - expression: '!(request.userInfo.username in [ ''system:serviceaccount:openshift-cluster-api:capi-manager'', ''system:serviceaccount:kube-system:generic-garbage-collector'',
      ''system:serviceaccount:kube-system:namespace-controller''])'
    name: not-by-its-controllers
  matchConstraints:
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      - UPDATE
      resources:
      - machines
  validations:
  - expression: request.operation != 'DELETE' || has(oldObject.metadata.deletionTimestamp) || 'infracluster.openshift.io/removable'
      in variables.annotations
    message: Without this Machine, Cluster API deletes a worker's server and does not drain its Node. If no Cluster API worker
      is left, annotate the Machine with infracluster.openshift.io/removable=true, and delete it again.
  - expression: request.operation != 'UPDATE' || ['cluster.x-k8s.io/control-plane', 'cluster.x-k8s.io/cluster-name'].all(key,
      !(key in variables.labels) || has(object.metadata.labels) && key in object.metadata.labels)
    message: Without that label on this Machine, Cluster API deletes a worker's server and does not drain its Node.
  - expression: request.userInfo.username != 'system:serviceaccount:openshift-cluster-api:infracluster-controller' || object.spec
      == oldObject.spec && object.metadata.labels == variables.labels && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      && object.metadata.?finalizers == oldObject.metadata.?finalizers && object.metadata.annotations.all(key, key == 'cluster.x-k8s.io/skip-remediation'
      || key in variables.annotations && variables.annotations[key] == object.metadata.annotations[key])
    message: infracluster-controller may only keep health checks off the placeholder.
  variables:
  - expression: 'has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}'
    name: annotations
  - expression: 'has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}'
    name: labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-own-machine
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:openshift-cluster-api:infracluster-controller'
    name: by-the-manager
  matchConstraints:
    resourceRules:
    - apiGroups:
      - cluster.x-k8s.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - machines
  validations:
  - expression: object.metadata.name == 'infracluster-controller-drain-placeholder'
    message: infracluster-controller may create only the drain's placeholder.
  - expression: object.spec.infrastructureRef.name == object.metadata.name && object.spec.bootstrap.dataSecretName == object.metadata.name
      && !has(object.spec.bootstrap.configRef) && !has(object.spec.providerID)
    message: The placeholder of infracluster-controller may refer to nothing that exists.
  - expression: '!has(object.metadata.ownerReferences) && ''cluster.x-k8s.io/control-plane'' in object.metadata.labels &&
      object.metadata.labels.all(key, key in [''cluster.x-k8s.io/control-plane'', ''cluster.x-k8s.io/cluster-name'', ''app.kubernetes.io/managed-by''])'
    message: The placeholder of infracluster-controller may belong to no set.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-keep-placeholder
spec:
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-cluster-api
  policyName: infracluster-controller-keep-placeholder
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-own-machine
spec:
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-cluster-api
  policyName: infracluster-controller-own-machine
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
rules:
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - apiservers
  - featuregates
  - infrastructures
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - version
  resources:
  - clusterversions
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster-api
  resources:
  - clusteroperators
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster-api
  resources:
  - clusteroperators/status
  verbs:
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-drain
rules:
- apiGroups:
  - ''
  resources:
  - persistentvolumes
  - pods
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - delete
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-openstack
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - openstackclusters.infrastructure.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - proxies
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: infracluster-controller
subjects:
- kind: ServiceAccount
  name: infracluster-controller
  namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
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
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: kube-system
rules:
- apiGroups:
  - ''
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: openshift-cluster-api
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinesets
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - cluster.x-k8s.io
  resourceNames:
  - infracluster-controller-drain-placeholder
  resources:
  - machines
  verbs:
  - patch
- apiGroups:
  - apps
  resourceNames:
  - capi-controller-manager
  resources:
  - deployments
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - infracluster-controller
  resources:
  - leases
  verbs:
  - list
  - watch
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-openstack
  namespace: openshift-cluster-api
rules:
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - openstackclusters
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - apps
  resourceNames:
  - capo-controller-manager
  resources:
  - deployments
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resourceNames:
  - openstack-cloud-credentials
  resources:
  - secrets
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-prometheus
  namespace: openshift-cluster-api
rules:
- apiGroups:
  - ''
  resources:
  - endpoints
  - pods
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-openstack
  namespace: openshift-config
rules:
- apiGroups:
  - ''
  resourceNames:
  - cloud-provider-config
  resources:
  - configmaps
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-openstack
  namespace: openshift-machine-api
rules:
- apiGroups:
  - machine.openshift.io
  resources:
  - machines
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller
subjects:
- kind: ServiceAccount
  name: infracluster-controller
  namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller
subjects:
- kind: ServiceAccount
  name: infracluster-controller
  namespace: openshift-cluster-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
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
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-prometheus
  namespace: openshift-cluster-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: infracluster-controller-prometheus
subjects:
- kind: ServiceAccount
  name: prometheus-k8s
  namespace: openshift-monitoring
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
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
