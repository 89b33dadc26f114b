# As the installer writes it.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: demo-worker-0
  namespace: openshift-machine-api
  labels: {machine.openshift.io/cluster-api-cluster: demo}
spec:
  replicas: 3
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-cluster: demo
      machine.openshift.io/cluster-api-machineset: demo-worker-0
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: demo
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machine-type: worker
        machine.openshift.io/cluster-api-machineset: demo-worker-0
    spec:
      lifecycleHooks: {}
      metadata: {}
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1alpha1
          kind: OpenstackProviderSpec
          metadata: {creationTimestamp: null}
          cloudName: openstack
          cloudsSecret: {name: openstack-cloud-credentials, namespace: openshift-machine-api}
          flavor: m1.xlarge
          image: demo-rhcos
          networks:
            - filter: {}
              subnets:
                - filter: {name: demo-nodes, tags: openshiftClusterID=demo}
          securityGroups:
            - {filter: {}, name: demo-worker}
          serverGroupID: 00000000-0000-4000-8000-000000000009
          serverMetadata: {Name: demo-worker, openshiftClusterID: demo}
          tags: [openshiftClusterID=demo]
          trunk: true
          userDataSecret: {name: worker-user-data}
