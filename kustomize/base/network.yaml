apiVersion: v1
kind: Service
metadata:
  name: infracluster-controller-metrics
  namespace: openshift-cluster-api
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: infracluster-controller-metrics-tls
spec:
  selector:
    app.kubernetes.io/name: infracluster-controller
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
# From 4.20 the namespace denies all traffic by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: infracluster-controller
  namespace: openshift-cluster-api
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
  policyTypes: [Ingress, Egress]
  # The kubelet's probes come from the node, which no policy blocks.
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: openshift-monitoring
      ports:
        - port: 8443
          protocol: TCP
  # The API server, DNS, the cloud and the proxy are at addresses that differ on each cluster.
  egress:
    - {}
