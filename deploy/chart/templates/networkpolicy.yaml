{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "unskew.name" . }}-coordinator
  labels: {{- include "unskew.labels" (list . "coordinator") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "unskew.selector" (list . "coordinator") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels: {{- include "unskew.selector" (list . "submitter") | nindent 14 }}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    - ports: [{port: 50050}]
      from:
        - podSelector:
            matchLabels: {{- include "unskew.selector" (list . "worker") | nindent 14 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "unskew.name" . }}-worker
  labels: {{- include "unskew.labels" (list . "worker") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "unskew.selector" (list . "worker") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50052}]
      from:
        - podSelector:
            matchLabels: {{- include "unskew.selector" (list . "coordinator") | nindent 14 }}
{{- end }}
