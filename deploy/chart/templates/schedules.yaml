{{- $component := list . "submitter" }}
{{- range .Values.schedules }}
{{- $out := trimSuffix "/" .out }}
{{- $baseline := .baseline | default "passed" }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "unskew.name" $ }}-{{ .name }}
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  schedule: {{ quote .cron }}
  timeZone: {{ .timeZone | default "Etc/UTC" | quote }}
  suspend: {{ .suspend | default false }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 7
  jobTemplate:
    metadata:
      labels: {{- include "unskew.labels" $component | nindent 8 }}
    spec:
      activeDeadlineSeconds: {{ .deadlineSeconds | default 21600 | int }}
      backoffLimit: 6
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
          # Bad input and a tripped gate: another try would end the same way.
          - action: FailJob
            onExitCodes: {containerName: submit, operator: In, values: [2, 3]}
      template:
        metadata: {{- include "unskew.podMetadata" $component | nindent 10 }}
        spec:
          {{- include "unskew.pod" $component | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: submit
              command: [unskew]
              args:
                - {{ .command | default "evaluate" }}
                - {{ quote .source }}
                - {{ printf "--out=%s/{time}" $out | quote }}
                # Every pod of one Job has the same id, so a later pod follows the job that the first submitted.
                - --request-id=$(JOB_UID)
                {{- if has $baseline (list "passed" "latest") }}
                - {{ printf "--baseline=%s/{%s}/report.json" $out $baseline | quote }}
                {{- else if ne $baseline "none" }}
                - {{ printf "--baseline=%s" $baseline | quote }}
                {{- end }}
                {{- with .eraser }}
                - {{ printf "--eraser=%s" . | quote }}
                {{- end }}
                {{- range .failIf }}
                - {{ printf "--fail-if=%s" . | quote }}
                {{- end }}
                {{- range .args }}
                - {{ quote . }}
                {{- end }}
              resources: {{- toYaml $.Values.submitter.resources | nindent 16 }}
              {{- include "unskew.container" $ | nindent 14 }}
              env:
                - name: JOB_UID
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
                - name: UNSKEW_COORDINATOR
                  value: {{ include "unskew.scheme" $ }}://{{ include "unskew.name" $ }}:50051
                {{- if $.Values.auth.enabled }}
                - {name: UNSKEW_TOKEN_FILE, value: /etc/unskew/auth/token}
                {{- end }}
                {{- if $.Values.tls.enabled }}
                - {name: UNSKEW_TLS_CA, value: /etc/unskew/tls/ca.crt}
                {{- end }}
                {{- include "unskew.env" $ | nindent 16 }}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                {{- if $.Values.auth.enabled }}
                - {name: auth, mountPath: /etc/unskew/auth, readOnly: true}
                {{- end }}
                {{- if $.Values.tls.enabled }}
                - {name: tls, mountPath: /etc/unskew/tls, readOnly: true}
                {{- end }}
                {{- if .setsConfigMap }}
                - {name: sets, mountPath: /sets, readOnly: true}
                {{- end }}
          volumes:
            - name: tmp
              emptyDir: {sizeLimit: {{ $.Values.tmpSize }}}
            {{- if $.Values.auth.enabled }}
            - name: auth
              secret:
                secretName: {{ include "unskew.tokenSecret" $ | quote }}
                defaultMode: 0440
                items: [{key: token, path: token}]
            {{- end }}
            {{- if $.Values.tls.enabled }}
            - name: tls
              secret:
                secretName: {{ include "unskew.tlsSecret" $ | quote }}
                items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
            {{- with .setsConfigMap }}
            - name: sets
              configMap: {name: {{ quote . }}}
            {{- end }}
{{- end }}
