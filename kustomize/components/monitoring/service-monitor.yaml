apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: infracluster-controller
  namespace: openshift-cluster-api
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: infracluster-controller
  endpoints:
    - port: metrics
      scheme: https
      interval: 60s
      # Files and not a scrapeClass, which exists only from 4.19.
      tlsConfig:
        serverName: infracluster-controller-metrics.openshift-cluster-api.svc
        caFile: /etc/prometheus/configmaps/serving-certs-ca-bundle/service-ca.crt
        certFile: /etc/prometheus/secrets/metrics-client-certs/tls.crt
        keyFile: /etc/prometheus/secrets/metrics-client-certs/tls.key
