{{- range $name := include "arda.components" . | splitList " " }}
{{- $service := (include "arda.component" (list $ $name) | fromYaml).service | default dict }}
{{- $annotations := dict }}
{{- if include "arda.hasTraefik" $ }}
  {{- $_ := set $annotations "traefik.ingress.kubernetes.io/service.serversscheme" "https" }}
  {{- $_ := set $annotations "traefik.ingress.kubernetes.io/service.serverstransport" (printf "%s-%s-internal@kubernetescrd" $.Release.Namespace (include "arda.name" $)) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "arda.metadata" (list $ $name) | nindent 2 }}
  {{- with mergeOverwrite $annotations ($service.annotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    {{- include "arda.componentSelector" (list $ $name) | nindent 4 }}
  ports:
    - { name: https, port: 7420, appProtocol: {{ ternary "https" (include "arda.appProtocol" $) (eq $name "console") | quote }} }
{{- end }}
{{- range include "arda.peerServices" . | splitList " " }}
---
# Headless, so that a client resolves every replica and balances its calls across them.
apiVersion: v1
kind: Service
metadata:
  {{- include "arda.metadata" (list $ (printf "%s-peers" .)) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "arda.componentSelector" (list $ .) | nindent 4 }}
  ports:
    - { name: peers, port: 7421, appProtocol: tls }
{{- end }}
