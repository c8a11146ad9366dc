{{- $labels := merge (include "xapp.labels" . | fromYaml) .Values.serviceMonitor.labels }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "xapp.name" . }}
  labels: {{ toJson $labels }}
spec:
  # The alert rules and the dashboard look for the job "slicing-xapp".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "xapp.selector" . | nindent 6 }}
      app.kubernetes.io/component: api
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
{{- with .Values.alertRules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "xapp.name" $ }}
  labels: {{ toJson $labels }}
spec: {{- . | nindent 2 }}
{{- end }}
