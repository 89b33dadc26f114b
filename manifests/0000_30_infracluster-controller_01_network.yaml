# Generated from kustomize/default by hack/manifests. Do not edit.
apiVersion: v1
kind: Service
metadata:
  annotations:
    capability.openshift.io/name: ClusterAPI
    exclude.release.openshift.io/internal-openshift-hosted: 'true'
    include.release.openshift.io/self-managed-high-availability: 'true'
    include.release.openshift.io/single-node-developer: 'true'
    release.openshift.io/feature-set: TechPreviewNoUpgrade
    service.beta.openshift.io/serving-cert-secret-name: infracluster-controller-metrics-tls
  labels:
    app.kubernetes.io/name: infracluster-controller
  name: infracluster-controller-metrics
  namespace: openshift-cluster-api
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
  selector:
    app.kubernetes.io/name: infracluster-controller
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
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
  egress:
  - {}
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: openshift-monitoring
    ports:
    - port: 8443
      protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
  policyTypes:
  - Ingress
  - Egress
