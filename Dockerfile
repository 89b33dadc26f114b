# The binary links to the base image's OpenSSL, as OpenShift's FIPS rules ask, so the two images must
# be of one release.
ARG BUILDER_IMAGE=registry.access.redhat.com/ubi9/ubi:latest
ARG BASE_IMAGE=registry.access.redhat.com/ubi9/ubi-minimal:latest

FROM ${BUILDER_IMAGE} AS builder
# A builder that brings its own Rust is used as it is.
RUN command -v cargo || dnf install --assumeyes --nodocs rust-toolset openssl-devel
WORKDIR /build
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
RUN cargo build --release --locked

FROM ${BASE_IMAGE}
ARG VERSION=0.1.0
ARG REVISION=unknown
LABEL io.openshift.release.operator="true" \
      io.k8s.display-name="InfraCluster controller" \
      io.k8s.description="Makes a running OpenShift cluster known to Cluster API" \
      org.opencontainers.image.title="infracluster-controller" \
      org.opencontainers.image.description="Makes a running OpenShift cluster known to Cluster API" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=builder /build/target/release/infracluster-controller /infracluster-controller
COPY manifests /manifests
COPY LICENSE /licenses/LICENSE
USER 65532:65532
EXPOSE 8081 8443
ENTRYPOINT ["/infracluster-controller"]
