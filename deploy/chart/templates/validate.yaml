{{- /* Rules that span several values, which the schema cannot state. */ -}}
{{- if not (or .Values.insecure (and .Values.auth.enabled .Values.tls.enabled)) }}
  {{- fail "without auth or tls, anyone who reaches the cluster can run jobs with its credentials; set insecure=true to accept that" }}
{{- end }}
{{- if and (ne .Values.auth.acceptedKey "token") (not .Values.auth.existingSecret) }}
  {{- fail "auth.acceptedKey names a key of auth.existingSecret, which is not set" }}
{{- end }}
{{- if and .Values.tls.existingSecret (eq .Values.tls.existingSecret .Values.tls.existingEngineSecret) }}
  {{- fail "tls.existingEngineSecret needs an authority of its own, so it cannot be tls.existingSecret" }}
{{- end }}
{{- with .Values.worker.autoscaling }}
  {{- if gt (int .minReplicas) (int .maxReplicas) }}
    {{- fail "worker.autoscaling.minReplicas is above maxReplicas" }}
  {{- end }}
  {{- if and .enabled (ne (toString .metric) "queue") (not (dig "requests" "cpu" "" $.Values.worker.resources)) }}
    {{- fail "worker.autoscaling needs worker.resources.requests.cpu" }}
  {{- end }}
{{- end }}

{{- $names := list }}
{{- $outs := list }}
{{- range $schedule := .Values.schedules }}
  {{- $out := trimSuffix "/" .out }}
  {{- if has .name $names }}
    {{- fail (printf "two schedules are named %s" .name) }}
  {{- end }}
  {{- if has $out $outs }}
    {{- fail (printf "schedule %s: another schedule writes to %s, and they would be each other's baselines" .name $out) }}
  {{- end }}
  {{- $names = append $names .name }}
  {{- $outs = append $outs $out }}
  {{- if gt (len (printf "%s-%s" (include "unskew.name" $) .name)) 52 }}
    {{- fail (printf "schedule %s: with the release's name, it is over a CronJob's limit of 52 characters" .name) }}
  {{- end }}
  {{- if and (eq (.baseline | default "") "none") (contains "delta(" (join " " .failIf)) }}
    {{- fail (printf "schedule %s: a delta gate needs a baseline" .name) }}
  {{- end }}
  {{- range $url := without (list .source .out (.baseline | default "none")) "passed" "latest" "none" }}
    {{- $isAllowed := false }}
    {{- range $.Values.storage.allow }}
      {{- $isAllowed = or $isAllowed (hasPrefix (printf "%s/" (trimSuffix "/" .)) (printf "%s/" (splitList "?" $url | first))) }}
    {{- end }}
    {{- if not $isAllowed }}
      {{- fail (printf "schedule %s: %s is not under storage.allow" $schedule.name $url) }}
    {{- end }}
  {{- end }}
{{- end }}
