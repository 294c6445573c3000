{{- /*
Hooks, because Helm must know every other object's kind before it installs anything, and because hooks
outlive an uninstall, as the Boxes that name these classes do. A class that exists may have been edited.
The delete policy replaces the default one, which deletes a hook before making it.
*/}}
{{- if .Values.classes.install }}
{{- range $path, $_ := .Files.Glob "files/crds/classes/*.yaml" }}
{{- $class := $.Files.Get $path | fromYaml }}
{{- $isKnown := $.Capabilities.APIVersions.Has (print $class.apiVersion "/" $class.kind) }}
{{- if not (and $isKnown (lookup $class.apiVersion $class.kind "" $class.metadata.name)) }}
{{- $_ := set $class.metadata "annotations" (dict "helm.sh/hook" "post-install,post-upgrade" "helm.sh/hook-delete-policy" "hook-failed") }}
---
{{ toYaml $class }}
{{- end }}
{{- end }}
{{- end }}
