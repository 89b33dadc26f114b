apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: infracluster-controller-openstack
  namespace: openshift-cloud-credential-operator
  annotations:
    capability.openshift.io/name: CloudCredential
spec:
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: OpenStackProviderSpec
  secretRef:
    name: openstack-cloud-credentials
    namespace: openshift-cluster-api
