# Every field that has an effect.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: demo-nfv}
spec:
  deletePolicy: Oldest
  minReadySeconds: 30
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machine-role: nfv}
      annotations: {machine.cluster.x-k8s.io/owner: radio}
    spec:
      metadata:
        labels: {node-role.kubernetes.io/nfv: "", example.com/sriov: "true"}
      lifecycleHooks:
        preDrain: [{name: migrate, owner: mover}]
        preTerminate: [{name: backup, owner: archiver}]
      providerSpec:
        value:
          kind: OpenstackProviderSpec
          flavor: m1.large
          availabilityZone: az1
          keyName: admin
          configDrive: true
          rootVolume: {sourceUUID: demo-rhcos, diskSize: 100, volumeType: fast}
          additionalBlockDevices:
            - {name: scratch, sizeGiB: 10, storage: {type: Local}}
            - {name: data, sizeGiB: 20, storage: {type: Volume, volume: {type: slow, availabilityZone: az0}}}
          networks:
            - uuid: 00000000-0000-4000-8000-000000000001
              portTags: [main, shared]
              subnets:
                - {uuid: 00000000-0000-4000-8000-000000000002, portTags: [four]}
                - filter: {ipVersion: 6, cidr: "fd00::/64", gateway_ip: "fd00::1", ipv6AddressMode: slaac, ipv6RaMode: slaac}
            - filter: {name: storage, description: Ceph, tenantId: p1, tags: "a,b", tagsAny: c, notTags: d, notTagsAny: e}
              noAllowedAddressPairs: true
              portSecurity: true
            - vnicType: direct
              portSecurity: false
              profile: {capabilities: "[switchdev]", trusted: "true"}
              subnets: [{filter: {name: radio-1}}, {filter: {name: radio-2}, portTags: [second]}]
          ports:
            - networkID: 00000000-0000-4000-8000-000000000003
              nameSuffix: uplink
              description: To the core
              adminStateUp: false
              macAddress: "fa:16:3e:00:00:01"
              fixedIPs: [{subnetID: 00000000-0000-4000-8000-000000000004, ipAddress: 192.0.2.9}]
              securityGroups: [00000000-0000-4000-8000-000000000005]
              allowedAddressPairs: [{ipAddress: 192.0.2.10, macAddress: "fa:16:3e:00:00:02"}]
              tags: [uplink]
              vnicType: macvtap
              trunk: true
          securityGroups:
            - {name: demo-worker, filter: {name: overridden, projectId: p1}}
            - {uuid: 00000000-0000-4000-8000-000000000006}
          serverGroupID: 00000000-0000-4000-8000-000000000009
          serverMetadata: {Name: demo-nfv}
          tags: [shared]
          userDataSecret: {name: nfv-user-data}
