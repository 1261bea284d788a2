{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $bundled := not .Values.redis.external.secretName }}
{{- /* Each entry is (list CLIENT SERVER PORT). */}}
{{- $calls := list (list "roster" "naming" 7421) (list "messaging" "naming" 7421) (list "messaging" "delivery" 7421) }}
{{- $calls = concat $calls (list (list "messaging" "blob" 7421) (list "blob" "messaging" 7421)) }}
{{- range list "roster" "messaging" "delivery" "blob" }}
  {{- $calls = append $calls (list "console" . 7420) }}
{{- end }}
{{- $services := include "arda.services" . | splitList " " }}
{{- $components := append $services "console" }}
{{- if $bundled }}
  {{- $components = append $components "redis" }}
  {{- range $services }}
    {{- $calls = append $calls (list . "redis" 6379) }}
  {{- end }}
{{- end }}

{{- range $name := $components }}
{{- $ingress := list }}
{{- $egress := list }}
{{- range $calls }}
  {{- $ports := list (dict "port" (last .)) }}
  {{- $caller := dict "podSelector" (dict "matchLabels" (include "arda.componentSelector" (list $ (first .)) | fromYaml)) }}
  {{- $callee := dict "podSelector" (dict "matchLabels" (include "arda.componentSelector" (list $ (index . 1)) | fromYaml)) }}
  {{- if eq $name (index . 1) }}{{ $ingress = append $ingress (dict "from" (list $caller) "ports" $ports) }}{{ end }}
  {{- if eq $name (first .) }}{{ $egress = append $egress (dict "to" (list $callee) "ports" $ports) }}{{ end }}
{{- end }}
{{- if ne $name "redis" }}
  {{- $ingress = append $ingress (dict "from" $policy.frontDoor "ports" (list (dict "port" 7420))) }}
  {{- $egress = append $egress (dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP"))) }}
  {{- /* A policy applies to the target pod's port, and OpenShift's DNS pods listen on 5353. */}}
  {{- $openShiftDns := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "openshift-dns")) }}
  {{- $egress = append $egress (dict "to" (list $openShiftDns) "ports" (list (dict "port" 5353 "protocol" "UDP") (dict "port" 5353 "protocol" "TCP"))) }}
{{- end }}
{{- if has $name $services }}
  {{- with $policy.monitoring }}{{ $ingress = append $ingress (dict "from" . "ports" (list (dict "port" 7423))) }}{{ end }}
  {{- $egress = concat $egress $policy.egress }}
  {{- if and (not $policy.egress) (or (not $bundled) $.Values.tracing.url) }}{{ $egress = list dict }}{{ end }}
  {{- if and (not $policy.egress) (eq $name "blob") (not (include "arda.hasBlobVolume" $)) }}{{ $egress = list dict }}{{ end }}
  {{- if and (not $policy.egress) (eq $name "roster") (include "arda.identityFile" $) }}{{ $egress = list dict }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "arda.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "arda.componentSelector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml $ingress | nindent 4 }}
  egress:
    {{- toYaml $egress | nindent 4 }}
{{- end }}
{{- end }}
