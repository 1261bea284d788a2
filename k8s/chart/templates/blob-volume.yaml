{{- if include "arda.hasBlobVolume" . }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "arda.metadata" (list . "blobs") | nindent 2 }}
  # Like the bundled Redis's volume, it outlives the release.
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: {{ (.Values.blob).storage | default "20Gi" | quote }} } }
  {{- with (.Values.blob).storageClassName | default .Values.redis.bundled.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
