{{- range $name := include "arda.components" . | splitList " " }}
{{- $component := include "arda.component" (list $ $name) | fromYaml }}
{{- $policy := and (eq $name "roster") $.Values.policy }}
{{- if $policy }}
  {{- /* Roster reads the policy when it starts, so a new policy needs new pods. */}}
  {{- $checksum := dict "checksum/policy" (toJson $policy | sha256sum) }}
  {{- $_ := set $component "podAnnotations" (merge $checksum ($component.podAnnotations | default dict)) }}
{{- end }}
{{- $pod := dict "root" $ "name" $name "userId" 1000 "values" $component }}
{{- $inviteCa := and (eq $name "roster") (include "arda.inviteCaConfigMap" $) }}
{{- $identityFile := and (eq $name "roster") (include "arda.identityFile" $) }}
{{- with $identityFile }}
  {{- /* Roster reads the file at its start, so a change must replace its pods. */}}
  {{- $_ := set $component "podAnnotations" (merge (dict "checksum/identity" (sha256sum .)) ($component.podAnnotations | default dict)) }}
{{- end }}
{{- $redisCa := and (ne $name "console") $.Values.redis.external.caSecretName }}
{{- $blobVolume := and (eq $name "blob") (include "arda.hasBlobVolume" $) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "arda.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if not $component.autoscaling.enabled }}
  replicas: {{ $component.replicas }}
  {{- end }}
  # A new pod may migrate Redis data for several minutes before it is ready.
  progressDeadlineSeconds: 1200
  strategy:
    {{- if $blobVolume }}
    # The volume attaches to one node, so the old pod must end first.
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
    {{- else }}
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "arda.componentSelector" (list $ $name) | nindent 6 }}
  template:
    metadata:
      {{- include "arda.podMetadata" $pod | nindent 6 }}
    spec:
      automountServiceAccountToken: {{ and (eq $name "roster") (eq (include "arda.hasClusterIssuer" $) "true") }}
      {{- include "arda.podSpec" $pod | nindent 6 }}
      # A service drains within 5 seconds of SIGTERM. The rest is margin.
      terminationGracePeriodSeconds: {{ add $.Values.lingerSeconds 15 }}
      topologySpreadConstraints:
        {{- with $component.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "arda.componentSelector" (list $ $name) | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ include "arda.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [node, /app/dist/{{ $name }}.cjs]
          env:
            {{- include "arda.environment" (list $ $name) | trim | nindent 12 }}
          {{- with $component.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - { name: https, containerPort: 7420 }
            {{- if ne $name "console" }}
            - { name: peers, containerPort: 7421 }
            - { name: health, containerPort: 7422 }
            - { name: metrics, containerPort: 7423 }
            {{- end }}
          {{- $alive := "grpc: { port: 7422 }" }}
          {{- $ready := "grpc: { port: 7422, service: readiness }" }}
          {{- if eq $name "console" }}
            {{- $alive = "httpGet: { port: 7420, path: /healthz, scheme: HTTPS }" }}
            {{- $ready = $alive }}
          {{- end }}
          # A service that waits for Redis or migrates data is alive but not ready, so only one probe checks readiness.
          startupProbe: { {{ $alive }}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 60 }
          readinessProbe: { {{ $ready }}, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 5 }
          livenessProbe: { {{ $alive }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }
          lifecycle:
            preStop: { sleep: { seconds: {{ $.Values.lingerSeconds }} } }
          resources: {{ toJson $component.resources }}
          {{- include "arda.containerSecurity" $component | nindent 10 }}
          volumeMounts:
            - { name: tls, mountPath: /etc/arda/tls, readOnly: true }
            {{- if $inviteCa }}
            - { name: front-door, mountPath: /etc/arda/front-door, readOnly: true }
            {{- end }}
            {{- if $policy }}
            - { name: policy, mountPath: /etc/arda/policy, readOnly: true }
            {{- end }}
            {{- if $identityFile }}
            - { name: identity, mountPath: /etc/arda/identity, readOnly: true }
            {{- end }}
            {{- if $redisCa }}
            - { name: redis, mountPath: /etc/arda/redis, readOnly: true }
            {{- end }}
            {{- if $blobVolume }}
            - { name: blobs, mountPath: /data }
            {{- end }}
            {{- with $component.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- include "arda.tlsVolume" $ | nindent 8 }}
        {{- if $inviteCa }}
        - name: front-door
          configMap: { name: {{ quote $inviteCa }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
        {{- if $policy }}
        - name: policy
          configMap: { name: {{ include "arda.name" $ }}-policy, items: [{ key: policy.yaml, path: policy.yaml }] }
        {{- end }}
        {{- if $identityFile }}
        {{- include "arda.identityVolume" $ | nindent 8 }}
        {{- end }}
        {{- if $redisCa }}
        - name: redis
          secret: { secretName: {{ $redisCa }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
        {{- if $blobVolume }}
        - name: blobs
          persistentVolumeClaim: { claimName: {{ include "arda.name" $ }}-blobs }
        {{- end }}
        {{- with $component.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
