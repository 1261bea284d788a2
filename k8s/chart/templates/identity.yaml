{{- with include "arda.identityFile" . }}
{{- range $index, $issuer := $.Values.identity.issuers }}
  {{- range $field, $path := pick $issuer "clientSecretFile" "caFile" }}
    {{- if not (or $.Values.identity.secretName (hasPrefix "/" $path)) }}
      {{- fail (printf "identity.issuers[%d].%s names a key of a Secret, so set identity.secretName." $index $field) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "arda.metadata" (list $ "identity") | nindent 2 }}
data:
  identity.json: {{ toJson . }}
{{- end }}
