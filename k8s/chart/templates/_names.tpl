{{/* The prefix of every object's name, truncated so that the longest suffix fits in a DNS label. */}}
{{- define "arda.name" -}}
{{- $default := ternary .Release.Name (printf "%s-arda" .Release.Name) (contains "arda" .Release.Name) -}}
{{- .Values.fullnameOverride | default $default | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "arda.selector" -}}
app.kubernetes.io/name: arda
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "arda.labels" -}}
{{- $labels := include "arda.selector" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") -}}
{{- merge $labels (.Values.commonLabels | default dict) | toYaml -}}
{{- end -}}

{{/* Arguments: (list $ COMPONENT). */}}
{{- define "arda.componentSelector" -}}
{{ include "arda.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Arguments: (list $ SUFFIX). */}}
{{- define "arda.metadata" -}}
{{- $root := first . -}}
name: {{ include "arda.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "arda.labels" $root | nindent 2 }}
{{- end -}}

{{/* Arguments: (list $ SUFFIX). */}}
{{- define "arda.dnsName" -}}
{{ include "arda.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{- define "arda.services" -}}
roster naming messaging delivery blob
{{- end -}}

{{/* The services that other services call. */}}
{{- define "arda.peerServices" -}}
naming delivery messaging blob
{{- end -}}

{{/* The components that have a Deployment. `--reuse-values` may leave some out of `.Values.components`. */}}
{{- define "arda.components" -}}
{{ include "arda.services" . }} console
{{- end -}}

{{/* Returns JSON that maps each public gRPC service to the component that serves it. */}}
{{- define "arda.grpcRoutes" -}}
{{- $routes := dict "grpc.health.v1.Health" "roster" "grpc.reflection.v1.ServerReflection" "roster" "grpc.reflection.v1alpha.ServerReflection" "roster" -}}
{{- range include "arda.services" . | splitList " " -}}
  {{- $_ := set $routes (printf "arda.%s.v1.%sService" . (title .)) . -}}
{{- end -}}
{{- toJson $routes -}}
{{- end -}}

{{/* Returns `defaults` merged with the component's values, as YAML. Arguments: (list $ COMPONENT). */}}
{{- define "arda.component" -}}
{{- $values := (first .).Values -}}
{{- $overrides := get (merge (dict "redis" $values.redis.bundled) $values.components) (last .) | default dict -}}
{{- $component := mergeOverwrite (deepCopy $values.defaults) (deepCopy $overrides) -}}
{{- if and (eq (last .) "blob") (include "arda.hasBlobVolume" (first .)) -}}
  {{- if or (gt (int $overrides.replicas) 1) ($overrides.autoscaling).enabled -}}
    {{- fail "components.blob can have only one replica on a volume. Set blob.s3.bucket for more." -}}
  {{- end -}}
  {{- $_ := set $component "replicas" 1 -}}
  {{- $_ := set $component.autoscaling "enabled" false -}}
{{- end -}}
{{- toYaml $component -}}
{{- end -}}

{{/* Returns "true" if attachments are stored on a volume, and not in a bucket. */}}
{{- define "arda.hasBlobVolume" -}}
{{- if not ((.Values.blob).s3).bucket }}true{{ end -}}
{{- end -}}

{{- define "arda.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "arda.consoleHost" -}}
{{- .Values.consoleHost | default (printf "console.%s" .Values.host) -}}
{{- end -}}

{{- define "arda.secretName" -}}
{{- .Values.secretName | default (printf "%s-secrets" (include "arda.name" .)) -}}
{{- end -}}

{{- define "arda.hasTraefik" -}}
{{- if and (eq .Values.frontDoor.kind "ingress") (.Capabilities.APIVersions.Has "traefik.io/v1alpha1/ServersTransport") }}true{{ end -}}
{{- end -}}

{{/* The `appProtocol` of the five services' port 7420. Istio's gateway uses HTTP/2 only for grpc; Traefik's refuses grpc. */}}
{{- define "arda.appProtocol" -}}
{{- $gateway := ternary .Values.frontDoor.gateway dict (eq .Values.frontDoor.kind "gateway") -}}
{{- $gateway.appProtocol | default (ternary "grpc" "https" (hasPrefix "istio" ($gateway.className | default ""))) -}}
{{- end -}}
