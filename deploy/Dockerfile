# From the project's root:
#   docker build -f deploy/Dockerfile -t sluice .
# That image uses a GPU if it is given one. For a smaller one that never does, add:
#   --build-arg BUILDER=debian:13-slim --build-arg RUNNER=debian:13-slim
ARG BUILDER=nvidia/cuda:13.0.1-devel-ubuntu24.04
ARG RUNNER=ubuntu:24.04

FROM ${BUILDER} AS build
RUN apt-get update && apt-get install -y --no-install-recommends make ca-certificates
WORKDIR /source
COPY . .
ARG CUDA_ARCHS="sm_80 sm_89 sm_90 compute_75"
RUN make -j"$(nproc)" install PREFIX=/opt/sluice

FROM ${RUNNER}
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl libjansson4 libmicrohttpd12t64 libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin sluice \
    && install -d -o sluice -g sluice /store \
    && install -d /data
COPY --from=build /opt/sluice /usr/local
# Beyond loopback the server refuses to start without SLUICE_TOKEN or SLUICE_TOKEN_FILE.
ENV SLUICE_LISTEN=0.0.0.0:8080 SLUICE_DATA=/data SLUICE_STORE=/store \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
VOLUME ["/data", "/store"]
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s \
    CMD curl -fsS --insecure --noproxy '*' "http${SLUICE_TLS_CERT:+s}://localhost:${SLUICE_LISTEN##*:}/health"
ENTRYPOINT ["sluice"]
