{{/* Returns a container's `env`. Arguments: (list $ COMPONENT). */}}
{{- define "arda.environment" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $values := $root.Values -}}
{{- $secret := include "arda.secretName" $root -}}
{{- $variables := dict "ARDA_TLS_CERT_FILE" "/etc/arda/tls/tls.crt" "ARDA_TLS_KEY_FILE" "/etc/arda/tls/tls.key" "ARDA_TLS_CA_FILE" "/etc/arda/tls/ca.crt" -}}
{{- $_ := set $variables "ARDA_LISTEN" (printf "%s:7420" $values.listenHost) -}}

{{- if eq $component "console" }}
  {{- $_ := set $variables "ARDA_CONSOLE_SECRET" (include "arda.fromSecret" (list $secret "console-secret") | fromJson) }}
  {{- $_ := set $variables "ARDA_CONSOLE_URL" (printf "https://%s" (include "arda.consoleHost" $root)) }}
  {{- range $variable, $service := dict "ARDA_MESH_ADDRESS" "roster" "ARDA_CONSOLE_MESSAGING_ADDRESS" "messaging" "ARDA_CONSOLE_DELIVERY_ADDRESS" "delivery" "ARDA_CONSOLE_BLOB_ADDRESS" "blob" }}
    {{- $_ := set $variables $variable (printf "%s:7420" (include "arda.dnsName" (list $root $service))) }}
  {{- end }}
{{- else }}
  {{- $_ := set $variables "ARDA_SERVICE_TOKEN" (include "arda.fromSecret" (list $secret "service-token") | fromJson) }}
  {{- range $variable, $port := dict "ARDA_PEER_LISTEN" 7421 "ARDA_HEALTH_LISTEN" 7422 "ARDA_METRICS_LISTEN" 7423 }}
    {{- $_ := set $variables $variable (printf "%s:%d" $values.listenHost $port) }}
  {{- end }}
  {{- range include "arda.peerServices" $root | splitList " " }}
    {{- $_ := set $variables (printf "ARDA_%s_ADDRESS" (upper .)) (printf "%s:7421" (include "arda.dnsName" (list $root (printf "%s-peers" .)))) }}
  {{- end }}
  {{- with $values.tracing.url }}
    {{- $_ := merge $variables (dict "ARDA_TRACES_URL" . "ARDA_TRACES_SAMPLE" $values.tracing.sample) }}
  {{- end }}

  {{- $external := $values.redis.external }}
  {{- if $external.secretName }}
    {{- /* Each service gets the URL of its own Redis and of roster's, where it checks tokens. Roster backs up all. */}}
    {{- range ternary (include "arda.services" $root | splitList " ") (list "roster" $component) (eq $component "roster") }}
      {{- $source := include "arda.fromSecret" (list $external.secretName (ternary . "url" (has . $external.separate))) | fromJson }}
      {{- $_ := set $variables (printf "ARDA_%s_REDIS_URL" (upper .)) $source }}
    {{- end }}
    {{- if $external.caSecretName }}
      {{- $_ := set $variables "ARDA_REDIS_CA_FILE" "/etc/arda/redis/ca.crt" }}
    {{- end }}
  {{- else }}
    {{- $_ := set $variables "REDIS_PASSWORD" (include "arda.fromSecret" (list $secret "redis-password") | fromJson) }}
    {{- $_ := set $variables "ARDA_REDIS_URL" (printf "rediss://:$(REDIS_PASSWORD)@%s:6379" (include "arda.dnsName" (list $root "redis"))) }}
    {{- $_ := set $variables "ARDA_REDIS_CA_FILE" "/etc/arda/tls/ca.crt" }}
  {{- end }}
{{- end }}

{{- if eq $component "roster" }}
  {{- $_ := set $variables "ARDA_ADMIN_TOKEN" (include "arda.fromSecret" (list $secret "admin-token") | fromJson) }}
  {{- if $values.policy }}
    {{- $_ := set $variables "ARDA_POLICY_FILE" "/etc/arda/policy/policy.yaml" }}
  {{- end }}
  {{- if include "arda.identityFile" $root }}
    {{- $_ := set $variables "ARDA_IDENTITY_FILE" "/etc/arda/identity/identity.json" }}
  {{- end }}
  {{- $_ := set $variables "ARDA_ADVERTISE" (printf "%s:443" $values.host) }}
  {{- $_ := set $variables "ARDA_INVITE_CA" (ternary "public" "/etc/arda/front-door/ca.crt" (empty (include "arda.inviteCaConfigMap" $root))) }}
{{- end }}

{{- if eq $component "blob" }}
  {{- if include "arda.hasBlobVolume" $root }}
    {{- $_ := set $variables "ARDA_BLOB_DIRECTORY" "/data" }}
  {{- else }}
    {{- range $field, $value := omit $values.blob.s3 "secretName" }}
      {{- if $value }}{{ $_ := set $variables (printf "ARDA_BLOB_S3_%s" (upper $field)) $value }}{{ end }}
    {{- end }}
    {{- with $secretName := $values.blob.s3.secretName }}
      {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
        {{- $_ := set $variables . (include "arda.fromSecret" (list $secretName .) | fromJson) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* A variable is replaced, not merged, so that two sources of one variable never mix. */}}
{{- range list $values.defaults.env (get $values.components $component | default dict).env }}
  {{- range $variable, $value := . }}{{ $_ := set $variables $variable $value }}{{ end }}
{{- end }}

{{- /* References come first, because $(NAME) expands only variables that are defined earlier. */}}
{{- range $variable, $value := $variables }}
{{- if kindIs "map" $value }}
- name: {{ quote $variable }}
  valueFrom: {{ toJson $value.valueFrom }}
{{- end }}
{{- end }}
{{- range $variable, $value := $variables }}
{{- if not (or (kindIs "map" $value) (kindIs "invalid" $value)) }}
- name: {{ quote $variable }}
  {{- /* toJson keeps a large number out of exponent notation. */}}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end }}
{{- end -}}
