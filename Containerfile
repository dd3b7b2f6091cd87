# One image with both programs. It runs `ballast`; for the agent, set the entry point to `ballast-agent`.

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libkrb5-dev libsasl2-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release --features ballast/kerberos --bin ballast --bin ballast-agent \
    && strip target/release/ballast target/release/ballast-agent

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libsasl2-modules-gssapi-mit libssl3 tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/ballast --shell /usr/sbin/nologin ballast \
    && install -d -m 700 -o ballast -g ballast /var/lib/ballast
COPY --from=build /source/target/release/ballast /source/target/release/ballast-agent /usr/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# No state dir is named here. Unattended passes then refuse to apply until one is, and that must be a volume.
WORKDIR /var/lib/ballast
ENTRYPOINT ["ballast"]
CMD ["--help"]
