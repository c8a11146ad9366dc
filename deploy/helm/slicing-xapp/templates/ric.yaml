{{- with .Values.cells }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xapp.name" $ }}-cells
  labels: {{- include "xapp.labels" $ | nindent 4 }}
data:
  cells.toml: {{ toJson . }}
{{- end }}
{{- if (.Values.ric).url }}
{{- if not .Values.cells }}
{{- fail "ric.url needs the cells: add --set-file cells=cells.toml" }}
{{- end }}
{{- if include "xapp.replicated" . }}
{{- fail "one pod holds a cell's link to the RIC: with ric.url, leave replicas at 1 and autoscaling off" }}
{{- end }}
{{- if ne .Release.Namespace "ricxapp" }}
{{- fail "the RIC routes only to xApps in the namespace ricxapp: add --namespace ricxapp" }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "xapp.rmrService" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  # The routing manager connects as soon as the xApp registers, and a pod that is leaving still awaits acknowledgements.
  publishNotReadyAddresses: true
  selector: {{- include "xapp.selector" . | nindent 4 }}
  ports:
    - {name: rmrdata, port: 4560, targetPort: rmrdata}
    - {name: rmrroute, port: 4561, targetPort: rmrroute}
    - {name: rmrnotify, port: 8090, targetPort: rmrnotify}
---
# RMR has no authentication, so only the RIC's own namespace may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "xapp.name" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "xapp.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ .Values.ric.namespace | default "ricplt" | quote }}}
      ports: [{port: rmrdata}, {port: rmrroute}, {port: rmrnotify}]
{{- end }}
