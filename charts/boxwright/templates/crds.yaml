{{- /* Templates, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "boxwright.labels" $ | fromYaml) }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "The chart's files/crds is not a link to the CRDs. Check out the repository with symbolic links." }}
{{- end }}
{{- end }}
