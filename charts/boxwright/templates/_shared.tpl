{{- define "boxwright.name" -}}
{{- contains "boxwright" .Release.Name | ternary .Release.Name (print .Release.Name "-boxwright") | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "boxwright.selector" -}}
app.kubernetes.io/name: boxwright
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "boxwright.labels" -}}
{{ include "boxwright.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{- define "boxwright.image" -}}
{{- with .Values.image -}}
{{- if and (contains ":" (base .repository)) (not .digest) -}}
{{- fail (printf "image.repository, %q, ends in a tag. Put that in image.tag." .repository) -}}
{{- end -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/*
A Deployment's selector and pod, the same for the operator and the panel.
Takes root, values (.Values.operator or .Values.panel), selector, account, args, port, graceSeconds,
and the httpGet of the probes live and ready.
*/}}
{{- define "boxwright.pods" -}}
replicas: {{ .values.replicas }}
selector:
  matchLabels: {{- toYaml .selector | nindent 4 }}
template:
  metadata:
    labels: {{- merge (dict) .selector (include "boxwright.labels" .root | fromYaml) .values.podLabels | toYaml | nindent 6 }}
    {{- with .values.podAnnotations }}
    annotations: {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    serviceAccountName: {{ .account }}
    enableServiceLinks: false
    terminationGracePeriodSeconds: {{ .graceSeconds }}
    securityContext: {{- toYaml .root.Values.podSecurityContext | nindent 6 }}
    {{- with .root.Values.image.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    {{- range $field, $value := pick .values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
    {{- if $value }}
    {{- dict $field $value | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- if not .values.affinity }}
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- toYaml .selector | nindent 18 }}
    {{- end }}
    containers:
      - name: {{ first .args }}
        image: {{ include "boxwright.image" .root | quote }}
        imagePullPolicy: {{ .root.Values.image.pullPolicy }}
        args: {{- toYaml .args | nindent 10 }}
        {{- with .values.env }}
        env: {{- toYaml . | nindent 10 }}
        {{- end }}
        ports:
          - name: http
            containerPort: {{ .port }}
        startupProbe:
          httpGet: {{- toYaml .live | nindent 12 }}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 90
        livenessProbe:
          httpGet: {{- toYaml .live | nindent 12 }}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {{- toYaml .ready | nindent 12 }}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{- toYaml .values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
          - name: tmp
            mountPath: /tmp
          {{- with .values.volumeMounts }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
    volumes:
      {{- /* In memory, as Docker's client takes its TLS keys from files. */}}
      - name: tmp
        emptyDir:
          medium: Memory
          sizeLimit: 64Mi
      {{- with .values.volumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
