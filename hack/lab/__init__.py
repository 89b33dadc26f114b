"""A real etcd, kube-apiserver, Keystone and Neutron on loopback, dressed up as OpenShift."""
