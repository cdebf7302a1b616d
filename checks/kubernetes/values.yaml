# Tokens and TLS are left at their defaults. release.py adds storage.endpoint.
image: {repository: localhost/unskew, tag: check, pullPolicy: Never}

storage:
  state: s3://checks/state
  allow: [s3://checks/data, s3://checks/out]
  region: us-east-1
  existingSecret: s3

# Small requests, so that everything fits on a node of two cores.
coordinator:
  resources: {requests: {cpu: 100m, memory: 128Mi}}
worker:
  threads: 1
  resources: {requests: {cpu: 100m, memory: 128Mi}}

schedules:
  - name: nightly
    cron: "* * * * *"
    source: s3://checks/data/days/{latest}/
    out: s3://checks/out/nightly
    setsConfigMap: sets
    args: [--label-column, label, --metrics, "linear_probe,similarity", --similarity, /sets/pairs.csv]
    failIf: ["delta(linear_probe/accuracy)>0.1"]
  - name: erase
    cron: "@daily"
    suspend: true
    command: debias
    source: s3://checks/data/fixed/
    out: s3://checks/out/erase
    baseline: none
    args: [--label-column, label, --method, mp, --metrics, change]
  - name: shipped
    cron: "@daily"
    suspend: true
    source: s3://checks/data/days/{latest}/
    out: s3://checks/out/shipped
    eraser: s3://checks/data/release/mp/eraser.safetensors
    baseline: s3://checks/data/release/report.json#mp
    args: [--label-column, label, --metrics, leakage]
    failIf: ["delta(leakage/strongest)>0.1"]
