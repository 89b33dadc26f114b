apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata:
  labels:
    app.kubernetes.io/managed-by: infracluster-controller
    cluster.x-k8s.io/cluster-name: demo
  name: demo-capi-f13293bd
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
            availabilityZone:
              from: Name
              name: az0
            type: slow
      configDrive: true
      flavor:
        filter:
          name: m1.large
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
            id: 00000000-0000-4000-8000-000000000002
        - subnet:
            filter:
              cidr: fd00::/64
              gatewayIP: fd00::1
              ipVersion: 6
              ipv6AddressMode: slaac
              ipv6RAMode: slaac
        network:
          id: 00000000-0000-4000-8000-000000000001
        securityGroups:
        - filter:
            name: demo-worker
            projectID: p1
        - id: 00000000-0000-4000-8000-000000000006
        tags:
        - main
        - four
      - enablePortSecurity: true
        network:
          filter:
            description: Ceph
            name: storage
            notTags:
            - d
            notTagsAny:
            - e
            projectID: p1
            tags:
            - a
            - b
            tagsAny:
            - c
        securityGroups:
        - filter:
            name: demo-worker
            projectID: p1
        - id: 00000000-0000-4000-8000-000000000006
      - enablePortSecurity: false
        fixedIPs:
        - subnet:
            filter:
              name: radio-1
        profile:
          ovsHWOffload: true
          trustedVF: true
        vnicType: direct
      - enablePortSecurity: false
        fixedIPs:
        - subnet:
            filter:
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
        securityGroups:
        - id: 00000000-0000-4000-8000-000000000005
        tags:
        - uplink
        trunk: true
        vnicType: macvtap
      rootVolume:
        availabilityZone:
          from: Machine
        sizeGiB: 100
        type: fast
      serverGroup:
        id: 00000000-0000-4000-8000-000000000009
      serverMetadata:
      - key: Name
        value: demo-nfv
      sshKeyName: admin
      tags:
      - shared
      - cluster-api-provider-openstack
      - openshift-machine-api-demo
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineSet
metadata:
  labels:
    app.kubernetes.io/managed-by: infracluster-controller
    cluster.x-k8s.io/cluster-name: demo
  name: demo-capi
  namespace: openshift-cluster-api
spec:
  clusterName: demo
  deletion:
    order: Oldest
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
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: demo-capi-f13293bd
      minReadySeconds: 30
