# The binary links to the base image's OpenSSL, as OpenShift's FIPS rules ask, so the two images must
# be of one release. Rust comes from an image of its own, since UBI's is too old.
ARG RUST_IMAGE=docker.io/library/rust:1.95.0-slim
ARG BUILDER_IMAGE=registry.access.redhat.com/ubi9/ubi:latest
ARG BASE_IMAGE=registry.access.redhat.com/ubi9/ubi-minimal:latest

FROM ${RUST_IMAGE} AS rust
COPY Cargo.toml /
# A cargo that is too old would only say that it cannot parse Cargo.toml.
RUN needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' /Cargo.toml); \
    found=$(rustc --version | cut -d ' ' -f 2); \
    if ! printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet; then \
      echo "RUST_IMAGE has Rust ${found:-(none)}, and the build needs $needed or later." >&2; exit 1; \
    fi; \
    sysroot=$(rustc --print=sysroot) && mkdir /toolchain && cp -a "$sysroot/bin" "$sysroot/lib" /toolchain

FROM ${BUILDER_IMAGE} AS builder
RUN { command -v cc && pkg-config --exists openssl; } || dnf install --assumeyes --nodocs gcc openssl-devel
COPY --from=rust /toolchain /opt/rust
ENV PATH=/opt/rust/bin:$PATH
WORKDIR /build
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
# The manager has no use for the tenant commands.
RUN cargo build --profile image --locked --no-default-features

FROM ${BASE_IMAGE}
ARG VERSION=0.4.0
ARG REVISION=unknown
LABEL io.openshift.release.operator="true" \
      io.k8s.display-name="InfraCluster controller" \
      io.k8s.description="Makes a running OpenShift cluster known to Cluster API" \
      org.opencontainers.image.title="infracluster-controller" \
      org.opencontainers.image.description="Makes a running OpenShift cluster known to Cluster API" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=builder /build/target/image/infracluster-controller /infracluster-controller
COPY manifests /manifests
COPY LICENSE /licenses/LICENSE
USER 65532:65532
EXPOSE 8081 8443
ENTRYPOINT ["/infracluster-controller"]
