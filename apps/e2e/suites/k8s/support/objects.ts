/** The parts of Kubernetes objects that the fake node acts on. */

export interface Metadata {
  readonly name: string;
  readonly namespace: string;
  readonly uid: string;
  readonly labels?: Record<string, string>;
  readonly deletionTimestamp?: string;
}

export interface Probe {
  readonly grpc?: { port: number; service?: string };
  readonly httpGet?: { port: number; path: string };
  readonly exec?: { command: string[] };
  readonly periodSeconds: number;
  readonly timeoutSeconds: number;
  readonly failureThreshold: number;
}

export interface ContainerSpec {
  readonly name: string;
  readonly image: string;
  readonly command?: string[];
  readonly args?: string[];
  readonly env?: {
    name: string;
    value?: string;
    valueFrom?: { secretKeyRef?: { name: string; key: string } };
  }[];
  readonly volumeMounts?: { name: string; mountPath: string; readOnly?: boolean }[];
  readonly startupProbe?: Probe;
  readonly readinessProbe?: Probe;
  readonly livenessProbe?: Probe;
  readonly lifecycle?: { preStop: { sleep: { seconds: number } } };
}

export interface FileSource {
  readonly name: string;
  readonly items?: { key: string; path: string }[];
}

export interface Volume {
  readonly name: string;
  readonly persistentVolumeClaim?: { claimName: string };
  readonly configMap?: FileSource;
  readonly projected?: {
    sources: { secret?: FileSource; configMap?: FileSource; serviceAccountToken?: { audience?: string } }[];
  };
}

export interface Pod {
  readonly metadata: Metadata;
  readonly spec: {
    readonly initContainers?: ContainerSpec[];
    readonly containers: ContainerSpec[];
    readonly volumes: Volume[];
    readonly securityContext: { runAsUser?: number };
    readonly restartPolicy: 'Always' | 'Never';
    readonly serviceAccountName: string;
    readonly terminationGracePeriodSeconds: number;
  };
}

/** A Secret or a ConfigMap. */
export interface DataObject {
  readonly metadata: Metadata;
  readonly data?: Record<string, string>;
}

export interface EndpointSlice {
  readonly metadata: Metadata;
  readonly endpoints: { addresses: string[]; conditions: { ready: boolean } }[] | null;
}
