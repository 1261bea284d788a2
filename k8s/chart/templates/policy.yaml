{{- with .Values.policy }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "arda.metadata" (list $ "policy") | nindent 2 }}
data:
  policy.yaml: {{ toYaml . | quote }}
{{- end }}
