{{- if eq .Values.frontDoor.kind "gateway" }}
{{- $name := include "arda.name" . }}
{{- $gateway := .Values.frontDoor.gateway }}
{{- if eq (empty $gateway.className) (empty $gateway.parentRefs) }}
  {{- fail "Set either frontDoor.gateway.className or frontDoor.gateway.parentRefs." }}
{{- end }}
{{- $parents := $gateway.parentRefs | default (list (dict "name" (printf "%s-front-door" $name))) }}
{{- if $gateway.className }}
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  {{- include "arda.metadata" (list . "front-door") | nindent 2 }}
spec:
  gatewayClassName: {{ quote $gateway.className }}
  listeners:
    # One listener for both names, because clients may share a connection between names of one certificate.
    - name: https
      port: 443
      protocol: HTTPS
      tls:
        certificateRefs: [{ name: {{ include "arda.frontDoorSecretName" . }} }]
{{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  {{- include "arda.metadata" (list . "mesh") | nindent 2 }}
spec:
  parentRefs: {{ toJson $parents }}
  hostnames: [{{ quote .Values.host }}]
  rules:
    {{- range $grpcService, $component := include "arda.grpcRoutes" . | fromJson }}
    - matches: [{ method: { service: {{ $grpcService }} } }]
      backendRefs: [{ name: {{ $name }}-{{ $component }}, port: 7420 }]
    {{- end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "arda.metadata" (list . "console") | nindent 2 }}
spec:
  parentRefs: {{ toJson $parents }}
  hostnames: [{{ include "arda.consoleHost" . | quote }}]
  rules:
    - backendRefs: [{ name: {{ $name }}-console, port: 7420 }]
{{- if .Capabilities.APIVersions.Has "gateway.envoyproxy.io/v1alpha1/BackendTrafficPolicy" }}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  {{- include "arda.metadata" (list . "mesh") | nindent 2 }}
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: GRPCRoute, name: {{ $name }}-mesh }
    - { group: gateway.networking.k8s.io, kind: HTTPRoute, name: {{ $name }}-console }
  # The default ends every stream after 15 seconds.
  timeout:
    http: { requestTimeout: 0s }
  # Each open stream counts as a request, and the default of each limit is 1,024 per backend.
  circuitBreaker: { maxConnections: 1000000, maxPendingRequests: 1000000, maxParallelRequests: 1000000 }
{{- end }}
{{- range $component := include "arda.components" . | splitList " " }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "arda.metadata" (list $ $component) | nindent 2 }}
spec:
  targetRefs: [{ group: '', kind: Service, name: {{ $name }}-{{ $component }} }]
  validation:
    hostname: {{ include "arda.serverName" $ }}
    caCertificateRefs:
      - group: ''
        kind: {{ ternary "Secret" "ConfigMap" (empty (include "arda.trustConfigMap" $)) }}
        name: {{ include "arda.trustConfigMap" $ | default (include "arda.tlsSecretName" $) }}
{{- end }}
{{- end }}
