# Generated from kustomize/default by hack/manifests. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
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
spec:
  endpoints:
  - interval: 60s
    port: metrics
    scheme: https
    tlsConfig:
      caFile: /etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt
      certFile: /etc/prometheus/secrets/metrics-client-certs/tls.crt
      keyFile: /etc/prometheus/secrets/metrics-client-certs/tls.key
      serverName: infracluster-controller-metrics.openshift-cluster-api.svc
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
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
spec:
  groups:
  - name: infracluster-controller
    rules:
    - alert: InfraClusterDegraded
      annotations:
        description: The InfraClusterDegraded condition of ClusterOperator cluster-api says why, and what to do.
        summary: The cluster cannot be made known to Cluster API.
      expr: max by (namespace) (infracluster_state{state="degraded"}) == 1
      for: 15m
      labels:
        severity: warning
    - alert: InfraClusterObjectMissing
      annotations:
        description: The {{ $labels.kind }} has been missing or terminating for 30 minutes.
        summary: A Cluster API object of this cluster is missing.
      expr: max by (namespace, kind) (infracluster_object_exists) == 0
      for: 30m
      labels:
        severity: warning
    - alert: InfraClusterNotReady
      annotations:
        description: The InfraClusterReady condition of ClusterOperator cluster-api quotes the provider.
        summary: Cluster API cannot make machines, because its objects are not ready.
      expr: max by (namespace) (infracluster_condition{type="InfraClusterReady",status="False",reason!="ObjectMissing"}) ==
        1
      for: 30m
      labels:
        severity: warning
    - alert: InfraClusterWrong
      annotations:
        description: The InfraClusterVerified condition of ClusterOperator cluster-api says what is wrong.
        summary: The InfraCluster or its credentials are wrong.
      expr: max by (namespace) (infracluster_condition{type="InfraClusterVerified",status="False"}) == 1
      for: 15m
      labels:
        severity: warning
    - alert: InfraClusterCloudUnreachable
      annotations:
        description: The InfraClusterVerified condition of ClusterOperator cluster-api names the call that fails.
        summary: The InfraCluster cannot be checked, because the cloud gives no usable answer.
      expr: max by (namespace) (infracluster_condition{type="InfraClusterVerified",status="Unknown",reason=~"Cloud.*"}) ==
        1
      for: 45m
      labels:
        severity: warning
    - alert: InfraClusterWorkersNotReady
      annotations:
        description: Run `infracluster-controller status` to see what holds up {{ $labels.machineset }}.
        summary: A Cluster API MachineSet has fewer workers that are Ready than it should.
      expr: 'max by (namespace, machineset) (infracluster_machineset_replicas)

        > max by (namespace, machineset) (infracluster_machineset_ready_replicas)'
      for: 45m
      labels:
        severity: warning
    - alert: InfraClusterProviderDown
      annotations:
        description: The Deployment {{ $labels.deployment }} has had no pod that is ready for 15 minutes.
        summary: Cluster API cannot make or remove workers, because one of its controllers is down.
      expr: max by (namespace, deployment) (infracluster_provider_up) == 0
      for: 15m
      labels:
        severity: warning
    - alert: InfraClusterDrainMissing
      annotations:
        description: Remove no worker until `infracluster-controller status` shows the line drain as ok.
        summary: Cluster API would not drain a worker's Node before it deletes the server.
      expr: max by (namespace) (infracluster_drain_enabled) == 0
      for: 10m
      labels:
        severity: warning
    - alert: InfraClusterControllerWaiting
      annotations:
        description: It cannot check the objects in this state. Its log names the object that it waits for.
        summary: infracluster-controller cannot read the platform's configuration.
      expr: 'min by (namespace) (infracluster_state{state="waiting"}) == 1

        and on (namespace) max by (namespace) (leader_election_master_status{job="infracluster-controller"}) == 1'
      for: 30m
      labels:
        severity: warning
    - alert: InfraClusterControllerNoLeader
      annotations:
        description: Replicas are running, but none has held the Lease for 10 minutes.
        summary: No replica of infracluster-controller leads.
      expr: 'max by (namespace) (leader_election_master_status{job="infracluster-controller"}) == 0

        and on (namespace) max by (namespace) (infracluster_feature_gate_enabled) == 1'
      for: 10m
      labels:
        severity: warning
    - alert: InfraClusterControllerDown
      annotations:
        description: Prometheus has reached no replica for 15 minutes.
        summary: infracluster-controller is down.
      expr: 'absent(up{job="infracluster-controller"} == 1)

        unless on () max(last_over_time(infracluster_feature_gate_enabled[7d])) == 0'
      for: 15m
      labels:
        namespace: openshift-cluster-api
        severity: warning
