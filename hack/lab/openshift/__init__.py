"""A control plane under OpenShift's own controllers, each with its shipped manifests, account and policies.

The cluster-version-operator applies a small payload, and cluster-capi-operator installs Cluster API and CAPO from it.
`home` holds the programs and their sources, as CONTRIBUTING.md lays it out.
"""
