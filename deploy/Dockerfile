# From the repository's root:  docker build -f deploy/Dockerfile -t unskew:0.1.0 .
#
# To take ready-built binaries, run `deploy/gather BINARIES DIR/image` and add `--build-context builder=DIR`.

FROM rust:1.95-bookworm AS builder
WORKDIR /source
COPY . .
RUN cargo build --release --locked --workspace --exclude unskew-python --exclude unskew-fuzz && deploy/gather target/release /image

FROM scratch
COPY --from=builder /image /
ENV PATH=/usr/local/bin HOME=/tmp TMPDIR=/tmp HF_HOME=/tmp/huggingface SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
CMD ["unskew", "--help"]
