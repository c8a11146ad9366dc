{{- if not .Values.token.existingSecret }}
{{- $name := printf "%s-token" (include "xapp.name" .) }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "token" "" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
  annotations:
    # Like the volumes, it outlives an uninstall.
    helm.sh/resource-policy: keep
data:
  token: {{ $kept | default (randAlphaNum 43 | b64enc) | quote }}
{{- end }}
{{- if .Values.redis.url }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "xapp.redisSecret" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
data:
  redis-url: {{ .Values.redis.url | b64enc | quote }}
{{- end }}
