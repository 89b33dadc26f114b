# Nothing in OpenShift rolls InfraClusterDegraded up, so these are how people learn of trouble.
# docs/troubleshooting.md has a section for each. `hack/manifests --runbooks` links to a published copy.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: infracluster-controller
  namespace: openshift-cluster-api
spec:
  groups:
    - name: infracluster-controller
      rules:
        - alert: InfraClusterDegraded
          expr: max by (namespace) (infracluster_state{state="degraded"}) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The cluster cannot be made known to Cluster API.
            description: The InfraClusterDegraded condition of ClusterOperator cluster-api says why, and what to do.
        - alert: InfraClusterObjectMissing
          expr: max by (namespace, kind) (infracluster_object_exists) == 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: A Cluster API object of this cluster is missing.
            description: The {{ $labels.kind }} has been missing or terminating for 30 minutes.
        - alert: InfraClusterNotReady
          expr: |-
            max by (namespace) (infracluster_condition{type="InfraClusterReady",status="False",reason!="ObjectMissing"}) == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Cluster API cannot make machines, because its objects are not ready.
            description: The InfraClusterReady condition of ClusterOperator cluster-api quotes the provider.
        - alert: InfraClusterWrong
          expr: max by (namespace) (infracluster_condition{type="InfraClusterVerified",status="False"}) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The InfraCluster or its credentials are wrong.
            description: The InfraClusterVerified condition of ClusterOperator cluster-api says what is wrong.
        - alert: InfraClusterCloudUnreachable
          expr: |-
            max by (namespace) (infracluster_condition{type="InfraClusterVerified",status="Unknown",reason=~"Cloud.*"}) == 1
          for: 45m
          labels:
            severity: warning
          annotations:
            summary: The InfraCluster cannot be checked, because the cloud gives no usable answer.
            description: The InfraClusterVerified condition of ClusterOperator cluster-api names the call that fails.
        - alert: InfraClusterWorkersNotReady
          expr: |-
            max by (namespace, machineset) (infracluster_machineset_replicas)
            > max by (namespace, machineset) (infracluster_machineset_ready_replicas)
          # In a roll, one new worker after the other is not ready.
          for: 45m
          labels:
            severity: warning
          annotations:
            summary: A Cluster API MachineSet has fewer workers that are Ready than it should.
            description: Run `infracluster-controller status` to see what holds up {{ $labels.machineset }}.
        - alert: InfraClusterProviderDown
          expr: max by (namespace, deployment) (infracluster_provider_up) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Cluster API cannot make or remove workers, because one of its controllers is down.
            description: The Deployment {{ $labels.deployment }} has had no pod that is ready for 15 minutes.
        - alert: InfraClusterDrainMissing
          expr: max by (namespace) (infracluster_drain_enabled) == 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Cluster API would not drain a worker's Node before it deletes the server.
            description: Remove no worker until `infracluster-controller status` shows the line drain as ok.
        - alert: InfraClusterControllerWaiting
          expr: |-
            min by (namespace) (infracluster_state{state="waiting"}) == 1
            and on (namespace) max by (namespace) (leader_election_master_status{job="infracluster-controller"}) == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: infracluster-controller cannot read the platform's configuration.
            description: It cannot check the objects in this state. Its log names the object that it waits for.
        - alert: InfraClusterControllerNoLeader
          expr: |-
            max by (namespace) (leader_election_master_status{job="infracluster-controller"}) == 0
            and on (namespace) max by (namespace) (infracluster_feature_gate_enabled) == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: No replica of infracluster-controller leads.
            description: Replicas are running, but none has held the Lease for 10 minutes.
        - alert: InfraClusterControllerDown
          # A dead operator cannot say that the gate is off, so its last word counts.
          expr: |-
            absent(up{job="infracluster-controller"} == 1)
            unless on () max(last_over_time(infracluster_feature_gate_enabled[7d])) == 0
          for: 15m
          labels:
            namespace: openshift-cluster-api
            severity: warning
          annotations:
            summary: infracluster-controller is down.
            description: Prometheus has reached no replica for 15 minutes.
