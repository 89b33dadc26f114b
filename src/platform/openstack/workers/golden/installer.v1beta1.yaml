apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  labels:
    app.kubernetes.io/managed-by: infracluster-controller
    cluster.x-k8s.io/cluster-name: demo
  name: demo-capi-e425c261
  namespace: openshift-cluster-api
spec:
  template:
    spec:
      flavor: m1.xlarge
      identityRef:
        cloudName: openstack
        name: openstack-cloud-credentials
      image:
        filter:
          name: demo-rhcos
      ports:
      - allowedAddressPairs:
        - ipAddress: "10.0.0.5"
        - ipAddress: "10.0.0.7"
        fixedIPs:
        - subnet:
            filter:
              name: demo-nodes
              tags:
              - openshiftClusterID=demo
        securityGroups:
        - filter:
            name: demo-worker
      serverGroup:
        id: 00000000-0000-4000-8000-000000000009
      serverMetadata:
      - key: Name
        value: demo-worker
      - key: openshiftClusterID
        value: demo
      tags:
      - openshiftClusterID=demo
      - cluster-api-provider-openstack
      - openshift-machine-api-demo
      trunk: true
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineSet
metadata:
  labels:
    app.kubernetes.io/managed-by: infracluster-controller
    cluster.x-k8s.io/cluster-name: demo
  name: demo-capi
  namespace: openshift-cluster-api
spec:
  clusterName: demo
  replicas: 1
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
      cluster.x-k8s.io/set-name: demo-capi
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: demo
        cluster.x-k8s.io/set-name: demo-capi
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
    spec:
      bootstrap:
        dataSecretName: worker-user-data
      clusterName: demo
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: OpenStackMachineTemplate
        name: demo-capi-e425c261
        namespace: openshift-cluster-api
