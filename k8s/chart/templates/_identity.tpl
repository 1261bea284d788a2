{{/* Returns roster's identity file, or nothing without issuers. `--reuse-values` may leave `identity` unset. */}}
{{- define "arda.identityFile" -}}
{{- with (.Values.identity).issuers }}{{ toJson (dict "issuers" .) }}{{ end -}}
{{- end -}}

{{/* Returns "true" if roster reads the keys of its own cluster, for which it needs its ServiceAccount's token. */}}
{{- define "arda.hasClusterIssuer" -}}
{{- $isFound := false -}}
{{- range (.Values.identity).issuers }}{{ if .inCluster }}{{ $isFound = true }}{{ end }}{{ end -}}
{{- if $isFound }}true{{ end -}}
{{- end -}}

{{/* The identity file and the files that it names, in one directory. */}}
{{- define "arda.identityVolume" -}}
- name: identity
  projected:
    defaultMode: 0440
    sources:
      - configMap: { name: {{ include "arda.name" . }}-identity }
      {{- with .Values.identity.secretName }}
      - secret: { name: {{ quote . }} }
      {{- end }}
{{- end -}}
