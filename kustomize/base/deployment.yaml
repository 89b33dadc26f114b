apiVersion: v1
kind: ConfigMap
metadata:
  name: infracluster-controller-trusted-ca
  namespace: openshift-cluster-api
  labels:
    config.openshift.io/inject-trusted-cabundle: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: infracluster-controller
  namespace: openshift-cluster-api
  annotations:
    config.openshift.io/inject-proxy: manager
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: infracluster-controller
      annotations:
        openshift.io/required-scc: restricted-v2
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
    spec:
      serviceAccountName: infracluster-controller
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 10
      nodeSelector:
        node-role.kubernetes.io/master: ""
      tolerations:
        - key: node-role.kubernetes.io/master
          operator: Exists
          effect: NoSchedule
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 120
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 120
      # No runAsUser: the image's is numeric, and an SCC may assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: image-registry.openshift-image-registry.svc:5000/openshift-cluster-api/infracluster-controller:0.4.0
          imagePullPolicy: IfNotPresent
          command: [/infracluster-controller]
          args:
            # On the default Lease we would stand by behind the Go original for ever.
            - --leader-elect-resource-name=infracluster-controller
            - --metrics-cert-dir=/etc/tls/private
            - --verify-interval=1h
          env:
            - name: RELEASE_VERSION
              value: 0.0.1-snapshot
            # The TLS libraries would parse the trusted bundle three times, although the API server has its own CA.
            - name: SSL_CERT_FILE
              value: /dev/null
            # This way it is read only for a cloud that has no CA in the cluster.
            - name: CLOUD_CA_FILE
              value: /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
          ports:
            - name: healthz
              containerPort: 8081
            - name: metrics
              containerPort: 8443
          livenessProbe:
            httpGet:
              path: /healthz
              port: healthz
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: healthz
            periodSeconds: 10
            timeoutSeconds: 5
          # From docs/performance.md. Platform pods set no limits.
          resources:
            requests:
              cpu: 1m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: metrics-tls
              mountPath: /etc/tls/private
              readOnly: true
            - name: trusted-ca
              mountPath: /etc/pki/ca-trust/extracted/pem
              readOnly: true
      # Both are optional, so that the pod starts while the operators that fill them are down.
      volumes:
        - name: metrics-tls
          secret:
            secretName: infracluster-controller-metrics-tls
            optional: true
        - name: trusted-ca
          configMap:
            name: infracluster-controller-trusted-ca
            optional: true
            items:
              - key: ca-bundle.crt
                path: tls-ca-bundle.pem
