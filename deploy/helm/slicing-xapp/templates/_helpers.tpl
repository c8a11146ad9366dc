{{/* A StatefulSet's name has at most 52 characters, since its pods get a label of that name and a hash. */}}
{{- define "xapp.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "xapp.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "xapp.labels" -}}
{{ include "xapp.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The RIC's application manager assumes this name, whatever address an xApp registers. */}}
{{- define "xapp.rmrService" -}}
service-ricxapp-{{ include "xapp.name" . | trunc 43 | trimSuffix "-" }}-rmr
{{- end }}

{{/* Empty where there is no Redis. */}}
{{- define "xapp.redisSecret" -}}
{{- if and .Values.redis.url .Values.redis.existingSecret }}
{{- fail "set redis.url or redis.existingSecret, not both" }}
{{- end }}
{{- if .Values.redis.url }}{{ include "xapp.name" . }}-redis{{ else }}{{ .Values.redis.existingSecret }}{{ end }}
{{- end }}

{{/* Empty where there is only ever one pod. */}}
{{- define "xapp.replicated" -}}
{{- if or .Values.autoscaling.enabled (gt (int .Values.replicas) 1) }}true{{ end }}
{{- end }}
