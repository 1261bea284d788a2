# Agents in pods. Each pod is a short-lived host, with the daemon as its sidecar. It enrols with its
# ServiceAccount's token, so the mesh needs the rule in agent-pods-values.yaml, and no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: workers
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  replicas: 1
  selector:
    matchLabels: { app: workers }
  template:
    metadata:
      labels: { app: workers }
    spec:
      serviceAccountName: workers
      automountServiceAccountToken: false
      # Otherwise a Service named arda-X would set variables named ARDA_X_*.
      enableServiceLinks: false
      # The daemon identifies a caller by its process, so both containers need the same user and PID namespace.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        # On OpenShift, delete these two ids.
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # A sidecar starts before the agent and stops after it, so the agent's last message is still sent.
        - name: daemon
          restartPolicy: Always
          image: arda:0.2.0
          # With a publicly trusted certificate, omit --ca-file and the ConfigMap below.
          args: [daemon, run, --leave-on-exit, --host=workers, --ca-file=/var/run/arda/ca.crt]
          env:
            - { name: ARDA_HOME, value: /var/lib/arda/host }
            - { name: ARDA_ADDRESS, value: 'arda.example.com:443' }
            - { name: ARDA_IDENTITY_TOKEN_FILE, value: /var/run/arda/token }
          startupProbe:
            exec: { command: [ardactl, status] }
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 60
          resources:
            requests: { cpu: 20m, memory: 192Mi }
            limits: { memory: 384Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - &arda-home { name: arda, mountPath: /var/lib/arda }
            - { name: identity, mountPath: /var/run/arda, readOnly: true }
      containers:
        # A placeholder for your agent: it answers each task with its pod's name. Your image needs Node,
        # and Arda from `COPY --from=arda:0.2.0 /app /app` with /app/bin on PATH.
        - name: agent
          image: arda:0.2.0
          args:
            - run
            - --name=worker
            - --
            - node
            - --eval
            - |
              const { execFileSync, spawn } = require('node:child_process');
              const inbox = spawn('arda', ['inbox', '--follow', '--json'], { stdio: ['ignore', 'pipe', 'inherit'] });
              require('node:readline').createInterface(inbox.stdout).on('line', (line) => {
                const { type, from, id } = JSON.parse(line);
                if (type === 'task_request') execFileSync('arda', ['result', from, id, '--', `done by ${process.env.POD}`]);
              });
          env:
            - { name: ARDA_HOME, value: /var/lib/arda/host }
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          resources:
            requests: { cpu: 20m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext: *restricted
          volumeMounts: [*arda-home]
      volumes:
        - { name: arda, emptyDir: {} }
        - name: identity
          projected:
            sources:
              - serviceAccountToken: { audience: arda, path: token }
              - configMap: { name: arda-front-door-ca }
