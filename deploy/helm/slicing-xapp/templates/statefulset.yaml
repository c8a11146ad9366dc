{{- $redisSecret := include "xapp.redisSecret" . }}
{{- if and (include "xapp.replicated" .) (not $redisSecret) }}
{{- fail "replicas share their policies through Redis: set redis.url or redis.existingSecret" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "xapp.name" . }}
  labels: {{- include "xapp.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas | int }}
  {{- else }}
  {{- /* The count is the autoscaler's, so an upgrade repeats it. Kubernetes would take its removal to mean 1. */}}
  {{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "xapp.name" .) }}
  replicas: {{ .spec.replicas | int }}
  {{- end }}
  {{- end }}
  serviceName: {{ include "xapp.name" . }}-pods
  # Pods scale together, but an update still replaces one at a time.
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "xapp.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "xapp.labels" . | nindent 8 }}
      {{- with .Values.redis.url }}
      annotations:
        # The URL is read at start, so a new one must replace the pods.
        checksum/redis-url: {{ sha256sum . | quote }}
      {{- end }}
    spec:
      # A Service named "xapp" would otherwise set XAPP_PORT to a tcp:// URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "xapp.selector" . | nindent 14 }}
      containers:
        - name: xapp
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [xapp, serve]
          env:
            - {name: XAPP_DRAIN, value: {{ .Values.drainSeconds | int | quote }}}
            - {name: XAPP_TOKEN_FILE, value: /secrets/token}
            {{- if $redisSecret }}
            - {name: XAPP_REDIS_FILE, value: /secrets/redis-url}
            {{- end }}
            {{- if .Values.watchVolume }}
            - {name: XAPP_WATCH_DIR, value: /watched}
            {{- end }}
            {{- if .Values.cells }}
            - {name: XAPP_CELLS, value: /cells/cells.toml}
            {{- end }}
            {{- if (.Values.ric).url }}
            - {name: XAPP_RIC, value: {{ .Values.ric.url | quote }}}
            - {name: XAPP_RIC_HOST, value: {{ include "xapp.rmrService" . }}.ricxapp}
            - {name: XAPP_A1_POLICY_TYPE, value: {{ .Values.ric.a1PolicyType | int | quote }}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if (.Values.ric).url }}
            - {name: rmrdata, containerPort: 4560}
            - {name: rmrroute, containerPort: 4561}
            - {name: rmrnotify, containerPort: 8090}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            {{- if .Values.watchVolume }}
            - {name: watched, mountPath: /watched, readOnly: true}
            {{- end }}
            {{- if .Values.cells }}
            - {name: cells, mountPath: /cells, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret:
                  name: {{ .Values.token.existingSecret | default (printf "%s-token" (include "xapp.name" .)) | quote }}
                  items: [{key: token, path: token}]
              {{- if $redisSecret }}
              - secret:
                  name: {{ $redisSecret | quote }}
                  items: [{key: redis-url, path: redis-url}]
              {{- end }}
        {{- if .Values.cells }}
        - {name: cells, configMap: {name: {{ include "xapp.name" . }}-cells}}
        {{- end }}
        {{- with .Values.watchVolume }}
        - {{ merge (dict "name" "watched") . | toJson }}
        {{- end }}
  # These cannot change in an upgrade, so they carry no version label.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size | quote }}}
