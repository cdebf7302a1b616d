{{- define "unskew.name" -}}
{{- ternary .Release.Name (printf "%s-unskew" .Release.Name) (contains "unskew" .Release.Name) -}}
{{- end }}

{{- define "unskew.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "unskew.name" .) -}}
{{- end }}

{{- define "unskew.tokenSecret" -}}
{{- .Values.auth.existingSecret | default (printf "%s-token" (include "unskew.name" .)) -}}
{{- end }}

{{- define "unskew.tlsSecret" -}}
{{- .Values.tls.existingSecret | default (printf "%s-tls" (include "unskew.name" .)) -}}
{{- end }}

{{- define "unskew.engineSecret" -}}
{{- .Values.tls.existingEngineSecret | default (printf "%s-engine-tls" (include "unskew.name" .)) -}}
{{- end }}

{{- define "unskew.scheme" -}}
{{- ternary "https" "http" .Values.tls.enabled -}}
{{- end }}

{{/* The names in the API's generated certificate. localhost is for `kubectl port-forward`. */}}
{{- define "unskew.apiNames" -}}
{{- $name := include "unskew.name" . -}}
{{- $qualified := printf "%s.%s" $name .Release.Namespace -}}
{{- $own := list $name $qualified (printf "%s.svc" $qualified) (printf "%s.svc.cluster.local" $qualified) "localhost" -}}
{{- concat $own .Values.tls.extraNames | join "," -}}
{{- end }}

{{/* This and the next three take (list $ COMPONENT). */}}
{{- define "unskew.selector" -}}
app.kubernetes.io/name: unskew
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "unskew.labels" -}}
{{ include "unskew.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "unskew.podMetadata" -}}
{{- $values := (first .).Values -}}
{{- $annotations := deepCopy $values.podAnnotations -}}
{{- if eq (last .) "coordinator" -}}
  {{- /* It reads its certificate once, so new names must restart it. */ -}}
  {{- $_ := set $annotations "unskew/names" (include "unskew.apiNames" (first .)) -}}
{{- end -}}
labels: {{- merge (include "unskew.labels" . | fromYaml) $values.podLabels | toYaml | nindent 2 }}
annotations: {{- toYaml $annotations | nindent 2 }}
{{- end }}

{{- define "unskew.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{ pick (get $values (last .)) "nodeSelector" "tolerations" "affinity" | toYaml }}
{{- end }}

{{- define "unskew.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "unskew.env" -}}
- {name: UNSKEW_LOG_FORMAT, value: {{ .Values.logFormat }}}
{{- with .Values.env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the coordinator's and the workers' containers share. */}}
{{- define "unskew.server" -}}
{{ include "unskew.container" . }}
startupProbe: {grpc: {port: 50053}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300}
readinessProbe: {grpc: {port: 50053}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {grpc: {port: 50053}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
{{- with .Values.storage.existingSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
env:
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  {{- with .Values.storage.endpoint }}
  - {name: AWS_ENDPOINT, value: {{ quote . }}}
  {{- end }}
  {{- with .Values.storage.region }}
  - {name: AWS_REGION, value: {{ quote . }}}
  {{- end }}
  {{- include "unskew.env" . | nindent 2 }}
{{- end }}

{{- define "unskew.serverArgs" -}}
- --health-listen=0.0.0.0:50053
{{- if .Values.tls.enabled }}
- --engine-tls-cert=/etc/unskew/engine/tls.crt
- --engine-tls-key=/etc/unskew/engine/tls.key
- --engine-tls-ca=/etc/unskew/engine/ca.crt
{{- end }}
{{- end }}

{{- define "unskew.serverMounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if .Values.tls.enabled }}
- {name: engine, mountPath: /etc/unskew/engine, readOnly: true}
{{- end }}
{{- with .Values.storage.volumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "unskew.serverVolumes" -}}
- name: tmp
  emptyDir: {sizeLimit: {{ .Values.tmpSize }}}
{{- if .Values.tls.enabled }}
- name: engine
  secret: {secretName: {{ include "unskew.engineSecret" . | quote }}, defaultMode: 0440}
{{- end }}
{{- with .Values.storage.volumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
