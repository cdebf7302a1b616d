{{- /* Generated once: an upgrade keeps what the cluster already holds. */ -}}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $name := include "unskew.tokenSecret" . }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" (list . "coordinator") | nindent 4 }}
data:
  token: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" (randAlphaNum 48 | b64enc) }}
{{- end }}

{{- $wanted := dict }}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
  {{- $_ := set $wanted (include "unskew.tlsSecret" .) (include "unskew.apiNames" .) }}
{{- end }}
{{- if and .Values.tls.enabled (not .Values.tls.existingEngineSecret) }}
  {{- $_ := set $wanted (include "unskew.engineSecret" .) "unskew-engine" }}
{{- end }}
{{- range $name, $names := $wanted }}
{{- $held := lookup "v1" "Secret" $.Release.Namespace $name }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" (list $ "coordinator") | nindent 4 }}
  annotations:
    unskew/names: {{ quote $names }}
data:
  {{- if eq (dig "metadata" "annotations" "unskew/names" "" $held) $names }}
  {{- toYaml $held.data | nindent 2 }}
  {{- else }}
  {{- /* Each has an authority of its own, whose key is thrown away. */}}
  {{- $authority := genCA (printf "%s authority" $name) 3650 }}
  {{- $certificate := genSignedCert $name nil (concat (splitList "," $names)) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  {{- end }}
{{- end }}
