apiVersion: batch/v1
kind: Job
metadata:
  name: infracluster-controller-status
  namespace: openshift-cluster-api
  annotations: {argocd.argoproj.io/hook: PostSync}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app.kubernetes.io/name: infracluster-controller-status}
    spec:
      serviceAccountName: infracluster-controller-status
      restartPolicy: Never
      nodeSelector: {node-role.kubernetes.io/master: ""}
      tolerations: [{operator: Exists, effect: NoSchedule}]
      containers:
        - name: status
          image: image-registry.openshift-image-registry.svc:5000/openshift-cluster-api/infracluster-controller:0.4.0
          args: [status, --wait=10m]
          volumeMounts: [{name: trusted-ca, mountPath: /etc/pki/ca-trust/extracted/pem, readOnly: true}]
      volumes:
        - name: trusted-ca
          configMap:
            name: infracluster-controller-trusted-ca
            items: [{key: ca-bundle.crt, path: tls-ca-bundle.pem}]
---
# From 4.20 the namespace denies all traffic by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: infracluster-controller-status
  namespace: openshift-cluster-api
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: infracluster-controller-status}
  policyTypes: [Egress]
  egress: [{}]
