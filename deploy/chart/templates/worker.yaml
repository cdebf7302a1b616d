{{- $name := printf "%s-worker" (include "unskew.name" .) }}
{{- $component := list . "worker" }}
{{- $worker := .Values.worker }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  {{- if not $worker.autoscaling.enabled }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "unskew.selector" $component | nindent 6 }}
  template:
    metadata: {{- include "unskew.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "unskew.pod" $component | nindent 6 }}
      serviceAccountName: {{ include "unskew.serviceAccount" . }}
      # A worker drains for 25 s at most.
      terminationGracePeriodSeconds: 35
      containers:
        - name: worker
          command: [unskew-worker]
          args:
            - --coordinator={{ include "unskew.scheme" . }}://{{ include "unskew.name" . }}-engine:50050
            - --listen=0.0.0.0:50052
            - --advertise=$(POD_IP)
            - --threads={{ $worker.threads }}
            - --memory={{ $worker.memory }}
            {{- include "unskew.serverArgs" . | nindent 12 }}
            {{- if not .Values.tls.enabled }}
            - --insecure
            {{- end }}
          ports:
            - {name: results, containerPort: 50052}
          resources: {{- toYaml $worker.resources | nindent 12 }}
          {{- include "unskew.server" . | nindent 10 }}
          volumeMounts: {{- include "unskew.serverMounts" . | nindent 12 }}
      volumes: {{- include "unskew.serverVolumes" . | nindent 8 }}
{{- if $worker.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $worker.autoscaling.minReplicas }}
  maxReplicas: {{ $worker.autoscaling.maxReplicas }}
  metrics:
    {{- if eq (toString $worker.autoscaling.metric) "queue" }}
    {{- $queue := $worker.autoscaling.queue }}
    - type: External
      external:
        metric:
          name: {{ $queue.name | quote }}
          {{- with $queue.labels }}
          selector: {matchLabels: {{ toJson . }}}
          {{- end }}
        target: {type: AverageValue, averageValue: {{ int $queue.shardsPerWorker | quote }}}
    {{- else }}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $worker.autoscaling.targetCPUUtilization }}}
    {{- end }}
{{- end }}
{{- if $worker.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "unskew.labels" $component | nindent 4 }}
spec:
  maxUnavailable: {{ $worker.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "unskew.selector" $component | nindent 6 }}
{{- end }}
