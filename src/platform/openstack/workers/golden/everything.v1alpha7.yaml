apiVersion: infrastructure.cluster.x-k8s.io/v1alpha7
kind: OpenStackMachineTemplate
metadata:
  labels:
    app.kubernetes.io/managed-by: infracluster-controller
    cluster.x-k8s.io/cluster-name: demo
  name: demo-capi-adc284b3
  namespace: openshift-cluster-api
spec:
  template:
    spec:
      additionalBlockDevices:
      - name: scratch
        sizeGiB: 10
        storage:
          type: Local
      - name: data
        sizeGiB: 20
        storage:
          type: Volume
          volume:
            availabilityZone: az0
            type: slow
      cloudName: openstack
      configDrive: true
      flavor: m1.large
      identityRef:
        kind: Secret
        name: openstack-cloud-credentials
      image: demo-rhcos
      ports:
      - allowedAddressPairs:
        - ipAddress: "10.0.0.5"
        - ipAddress: "10.0.0.7"
        fixedIPs:
        - subnet:
            id: 00000000-0000-4000-8000-000000000002
        - subnet:
            cidr: fd00::/64
            gateway_ip: fd00::1
            ipVersion: 6
            ipv6AddressMode: slaac
            ipv6RaMode: slaac
        network:
          id: 00000000-0000-4000-8000-000000000001
        securityGroupFilters:
        - name: demo-worker
          projectId: p1
        - id: 00000000-0000-4000-8000-000000000006
        tags:
        - main
        - four
      - disablePortSecurity: false
        network:
          description: Ceph
          name: storage
          notTags: d
          notTagsAny: e
          projectId: p1
          tags: a,b
          tagsAny: c
        securityGroupFilters:
        - name: demo-worker
          projectId: p1
        - id: 00000000-0000-4000-8000-000000000006
      - disablePortSecurity: true
        fixedIPs:
        - subnet:
            name: radio-1
        profile:
          ovsHWOffload: true
          trustedVF: true
        vnicType: direct
      - disablePortSecurity: true
        fixedIPs:
        - subnet:
            name: radio-2
        profile:
          ovsHWOffload: true
          trustedVF: true
        tags:
        - second
        vnicType: direct
      - adminStateUp: false
        allowedAddressPairs:
        - ipAddress: "192.0.2.10"
          macAddress: fa:16:3e:00:00:02
        description: To the core
        fixedIPs:
        - ipAddress: "192.0.2.9"
          subnet:
            id: 00000000-0000-4000-8000-000000000004
        macAddress: fa:16:3e:00:00:01
        nameSuffix: uplink
        network:
          id: 00000000-0000-4000-8000-000000000003
        securityGroupFilters:
        - id: 00000000-0000-4000-8000-000000000005
        tags:
        - uplink
        trunk: true
        vnicType: macvtap
      rootVolume:
        availabilityZone: az1
        diskSize: 100
        volumeType: fast
      serverGroupID: 00000000-0000-4000-8000-000000000009
      serverMetadata:
        Name: demo-nfv
      sshKeyName: admin
      tags:
      - shared
      - cluster-api-provider-openstack
      - openshift-machine-api-demo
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
  deletePolicy: Oldest
  minReadySeconds: 30
  replicas: 1
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
      cluster.x-k8s.io/set-name: demo-capi
  template:
    metadata:
      annotations:
        machine.cluster.x-k8s.io/owner: radio
        pre-drain.delete.hook.machine.cluster.x-k8s.io/migrate: mover
        pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup: archiver
      labels:
        cluster.x-k8s.io/cluster-name: demo
        cluster.x-k8s.io/set-name: demo-capi
        example.com/sriov: "true"
        machine.openshift.io/cluster-api-machine-role: nfv
        node-role.kubernetes.io/nfv: ""
    spec:
      bootstrap:
        dataSecretName: nfv-user-data
      clusterName: demo
      failureDomain: az1
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha7
        kind: OpenStackMachineTemplate
        name: demo-capi-adc284b3
        namespace: openshift-cluster-api
