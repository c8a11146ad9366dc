apiVersion: v1
kind: Service
metadata:
  name: {{ include "xapp.name" . }}
  labels:
    {{- include "xapp.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "xapp.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port | int }}, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "xapp.name" . }}-pods
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "xapp.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
