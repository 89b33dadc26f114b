# Generated from kustomize/default by hack/manifests. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
    config.openshift.io/inject-trusted-cabundle: 'true'
  name: infracluster-controller-trusted-ca
  namespace: openshift-cluster-api
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    config.openshift.io/inject-proxy: manager
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller
  namespace: openshift-cluster-api
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
  template:
    metadata:
      annotations:
        exclude.release.openshift.io/internal-openshift-hosted: 'true'
        include.release.openshift.io/self-managed-high-availability: 'true'
        include.release.openshift.io/single-node-developer: 'true'
        openshift.io/required-scc: restricted-v2
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
      labels:
        app.kubernetes.io/name: infracluster-controller
    spec:
      containers:
      - args:
        - --leader-elect-resource-name=infracluster-controller
        - --metrics-cert-dir=/etc/tls/private
        - --verify-interval=1h
        - --platforms=OpenStack
        command:
        - /infracluster-controller
        env:
        - name: RELEASE_VERSION
          value: 0.0.1-snapshot
        - name: SSL_CERT_FILE
          value: /dev/null
        - name: CLOUD_CA_FILE
          value: /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
        image: image-registry.openshift-image-registry.svc:5000/openshift-cluster-api/infracluster-controller:0.4.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: healthz
          periodSeconds: 20
          timeoutSeconds: 5
        name: manager
        ports:
        - containerPort: 8081
          name: healthz
        - containerPort: 8443
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: healthz
          periodSeconds: 10
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 1m
            memory: 16Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/tls/private
          name: metrics-tls
          readOnly: true
        - mountPath: /etc/pki/ca-trust/extracted/pem
          name: trusted-ca
          readOnly: true
      nodeSelector:
        node-role.kubernetes.io/master: ''
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: infracluster-controller
      terminationGracePeriodSeconds: 10
      tolerations:
      - effect: NoSchedule
        key: node-role.kubernetes.io/master
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 120
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 120
      volumes:
      - name: metrics-tls
        secret:
          optional: true
          secretName: infracluster-controller-metrics-tls
      - configMap:
          items:
          - key: ca-bundle.crt
            path: tls-ca-bundle.pem
          name: infracluster-controller-trusted-ca
          optional: true
        name: trusted-ca
