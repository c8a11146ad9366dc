{{- /* A budget for a lone pod would protect nothing, or block every drain of its node. */}}
{{- if include "xapp.replicated" . }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "xapp.name" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "xapp.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "xapp.name" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: {{ include "xapp.name" . }}}
  minReplicas: {{ .Values.autoscaling.minReplicas | int }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas | int }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent | int }}}
{{- end }}
