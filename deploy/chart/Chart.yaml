apiVersion: v2
name: unskew
description: A coordinator, workers and scheduled bias reports for embeddings
type: application
version: 0.1.0
appVersion: 0.1.0
# Schedules need pod failure policies, and the Job's uid as a label of its pods.
kubeVersion: ">=1.27.0-0"
