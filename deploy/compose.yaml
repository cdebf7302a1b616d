# A trial on a laptop: MinIO, a coordinator and two workers. See docs/kubernetes.md.
# There are no tokens and no TLS, so ports are published on loopback alone.
name: unskew

x-unskew: &unskew
  image: unskew:0.1.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  tmpfs: ["/tmp:mode=1777"]
  environment:
    AWS_ENDPOINT: http://minio:9000
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: unskew
    AWS_SECRET_ACCESS_KEY: &password ${MINIO_PASSWORD:-only-for-a-trial}
  depends_on:
    minio: {condition: service_healthy}

services:
  minio:
    image: ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-09-07T16-13-09Z}
    # A folder that is there at the start becomes a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/unskew && exec minio server /data --console-address :9001"]
    environment:
      MINIO_ROOT_USER: unskew
      MINIO_ROOT_PASSWORD: *password
      MINIO_UPDATE: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:9001:9001"]
    volumes: ["minio:/data"]

  coordinator:
    <<: *unskew
    command:
      - unskew-coordinator
      - --listen=0.0.0.0:50051
      - --engine-listen=0.0.0.0:50050
      - --state=s3://unskew/state
      - --allow=s3://unskew/data
      - --allow=s3://unskew/out
      - --insecure
    ports: ["127.0.0.1:50051:50051"]
    restart: unless-stopped

  worker:
    <<: *unskew
    command: [unskew-worker, "--coordinator=http://coordinator:50050", "--listen=0.0.0.0:50052", --insecure]
    deploy: {replicas: 2}
    stop_grace_period: 30s
    restart: unless-stopped

  # The command line, with the shell's current folder as its own.
  unskew:
    <<: *unskew
    profiles: [client]
    entrypoint: [unskew]
    working_dir: /here
    volumes: ["${PWD}:/here:ro"]

volumes:
  minio:
