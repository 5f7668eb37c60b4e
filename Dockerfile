# The driver's image, or with --target=operator the operator's, for amd64 and arm64: see docs/guides/build-images.md.

# Go cross-compiles, so this stage runs natively whatever the target.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26-bookworm AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
ARG COMMIT
ARG DATE
ENV GOARCH=$TARGETARCH VERSION=$VERSION COMMIT=$COMMIT DATE=$DATE

FROM source AS build-operator
RUN --mount=type=cache,target=/root/.cache/go-build make operator-rootfs

FROM scratch AS operator
COPY --from=build-operator /src/bin/operator-rootfs/ /
USER 1000:1000
ENTRYPOINT ["/bin/zonal-operator"]

FROM source AS build
RUN --mount=type=cache,target=/root/.cache/go-build make driver manager

FROM docker.io/library/debian:bookworm-slim AS gather
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    ca-certificates e2fsprogs mount util-linux xfsprogs
COPY LICENSE /src/LICENSE
COPY hack/rootfs.sh /src/hack/rootfs.sh
COPY --from=build /src/bin/zonal-driver /src/bin/THIRD-PARTY /src/bin/
COPY --from=build /src/bin/manager/ /src/bin/manager/
RUN /src/hack/rootfs.sh /src/bin/zonal-driver /rootfs /src/bin/manager/zonal-manager

FROM scratch
COPY --from=gather /rootfs/ /
ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin
ENTRYPOINT ["/bin/zonal-driver"]
