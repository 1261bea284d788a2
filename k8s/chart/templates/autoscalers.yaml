{{- range $name := include "arda.components" . | splitList " " }}
{{- $component := include "arda.component" (list $ $name) | fromYaml }}
{{- if $component.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "arda.metadata" (list $ $name) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "arda.name" $ }}-{{ $name }} }
  minReplicas: {{ $component.replicas }}
  maxReplicas: {{ max $component.replicas $component.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: AverageValue, averageValue: {{ quote $component.autoscaling.targetCpu }} }
  behavior:
    # Removing a pod forces its daemons to reconnect.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
{{- end }}
{{- end }}
