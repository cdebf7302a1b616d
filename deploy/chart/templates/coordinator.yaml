{{- $name := include "unskew.name" . }}
{{- $component := list . "coordinator" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-coordinator
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  # A second coordinator on the same state would make the first exit.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "unskew.selector" $component | nindent 6 }}
  template:
    metadata: {{- include "unskew.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "unskew.pod" $component | nindent 6 }}
      serviceAccountName: {{ include "unskew.serviceAccount" . }}
      containers:
        - name: coordinator
          command: [unskew-coordinator]
          args:
            - --listen=0.0.0.0:50051
            - --engine-listen=0.0.0.0:50050
            - {{ printf "--state=%s" .Values.storage.state | quote }}
            {{- range .Values.storage.allow }}
            - {{ printf "--allow=%s" . | quote }}
            {{- end }}
            - --max-running={{ int .Values.coordinator.maxRunning }}
            - --max-queued={{ int .Values.coordinator.maxQueued }}
            - --keep={{ .Values.coordinator.keep }}
            - --worker-timeout={{ .Values.coordinator.workerTimeout }}
            {{- include "unskew.serverArgs" . | nindent 12 }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/etc/unskew/tls/tls.crt
            - --tls-key=/etc/unskew/tls/tls.key
            {{- end }}
            {{- if .Values.auth.enabled }}
            - --token-file=/etc/unskew/auth/{{ .Values.auth.acceptedKey }}
            {{- end }}
            {{- if not (and .Values.tls.enabled .Values.auth.enabled) }}
            - --insecure
            {{- end }}
          ports:
            - {name: api, containerPort: 50051}
            - {name: engine, containerPort: 50050}
          resources: {{- toYaml .Values.coordinator.resources | nindent 12 }}
          {{- include "unskew.server" . | nindent 10 }}
          volumeMounts:
            {{- include "unskew.serverMounts" . | nindent 12 }}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/unskew/tls, readOnly: true}
            {{- end }}
            {{- if .Values.auth.enabled }}
            - {name: auth, mountPath: /etc/unskew/auth, readOnly: true}
            {{- end }}
      volumes:
        {{- include "unskew.serverVolumes" . | nindent 8 }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "unskew.tlsSecret" . | quote }}, defaultMode: 0440}
        {{- end }}
        {{- if .Values.auth.enabled }}
        - name: auth
          secret: {secretName: {{ include "unskew.tokenSecret" . | quote }}, defaultMode: 0440}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" $component | nindent 4 }}
  annotations: {{- toYaml .Values.coordinator.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.coordinator.service.type }}
  selector: {{- include "unskew.selector" $component | nindent 4 }}
  ports:
    - {name: api, port: 50051, targetPort: api}
---
# Apart from the API's, so that a load balancer never exposes the engine.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-engine
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  selector: {{- include "unskew.selector" $component | nindent 4 }}
  ports:
    - {name: engine, port: 50050, targetPort: engine}
