{{/*
Returns JSON that maps each certificate's name to its dnsNames, the path of its values, and its source:
"cert-manager", "external" or "generated".
*/}}
{{- define "arda.certificates" -}}
{{- $internalNames := list -}}
{{- $suffixes := append (include "arda.components" . | splitList " ") "redis" -}}
{{- range include "arda.peerServices" . | splitList " " }}{{ $suffixes = append $suffixes (printf "%s-peers" .) }}{{ end -}}
{{- range $suffixes -}}
  {{- $internalNames = append $internalNames (include "arda.dnsName" (list $ .)) -}}
{{- end -}}
{{- $internal := dict "path" "tls" "tls" .Values.tls "dnsNames" $internalNames -}}
{{- $frontDoor := dict "path" "frontDoor.tls" "tls" .Values.frontDoor.tls "dnsNames" (list .Values.host (include "arda.consoleHost" .)) -}}
{{- range list $internal $frontDoor -}}
  {{- if and .tls.secretName .tls.issuerRef -}}
    {{- fail (printf "%s.secretName and %s.issuerRef are both set. Set only one." .path .path) -}}
  {{- end -}}
  {{- $_ := set . "source" (.tls.issuerRef | empty | ternary (.tls.secretName | empty | ternary "generated" "external") "cert-manager") -}}
{{- end -}}
{{- if eq .Values.frontDoor.kind "alb" -}}
  {{- if ne $frontDoor.source "generated" -}}
    {{- fail "frontDoor.kind is alb, which takes its certificate from ACM. Unset frontDoor.tls.secretName and frontDoor.tls.issuerRef." -}}
  {{- end -}}
  {{- $_ := set $frontDoor "source" "external" -}}
{{- end -}}
{{- dict "internal" $internal "front-door" $frontDoor | toJson -}}
{{- end -}}

{{/* Returns PREFIX-NAME-ca if the certificate is generated, else nothing. Arguments: (list $ NAME). */}}
{{- define "arda.generatedCaConfigMap" -}}
{{- if eq "generated" (include "arda.certificates" (first .) | fromJson | dig (last .) "source" "") -}}
{{ include "arda.name" (first .) }}-{{ last . }}-ca
{{- end -}}
{{- end -}}

{{- define "arda.tlsSecretName" -}}
{{- .Values.tls.secretName | default (printf "%s-internal-tls" (include "arda.name" .)) -}}
{{- end -}}

{{- define "arda.frontDoorSecretName" -}}
{{- .Values.frontDoor.tls.secretName | default (printf "%s-front-door-tls" (include "arda.name" .)) -}}
{{- end -}}

{{/* The ConfigMap whose ca.crt is trusted inside the cluster. Empty means the TLS Secret's ca.crt. */}}
{{- define "arda.trustConfigMap" -}}
{{- .Values.tls.trustConfigMap | default (include "arda.generatedCaConfigMap" (list . "internal")) -}}
{{- end -}}

{{/* The ConfigMap whose ca.crt invites pin. Empty means that hosts use their system's trust store. */}}
{{- define "arda.inviteCaConfigMap" -}}
{{- $generated := include "arda.generatedCaConfigMap" (list . "front-door") -}}
{{- if and $generated .Values.frontDoor.tls.caConfigMap -}}
  {{- fail "frontDoor.tls.caConfigMap requires a certificate from that CA. Set frontDoor.tls.secretName or frontDoor.tls.issuerRef." -}}
{{- end -}}
{{- .Values.frontDoor.tls.caConfigMap | default $generated -}}
{{- end -}}

{{/* One name in the internal certificate, for clients that verify every pod against a single name. */}}
{{- define "arda.serverName" -}}
{{- include "arda.dnsName" (list . "roster") -}}
{{- end -}}
