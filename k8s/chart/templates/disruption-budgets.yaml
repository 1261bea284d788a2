{{- range $name := include "arda.components" . | splitList " " }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "arda.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  # Otherwise a Redis outage, which makes every pod unready, would block node drains.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "arda.componentSelector" (list $ $name) | nindent 6 }}
{{- end }}
