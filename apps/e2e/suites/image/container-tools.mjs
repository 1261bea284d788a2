// Installs buildah, podman and runc, and configures them to keep all state under .cache/.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { installFromCondaForge, installFromDebian } from '../install-programs.mjs';

export const STATE_DIRECTORY = resolve(import.meta.dirname, '../../../../.cache/image');

function writeConfigFile(name, content) {
  const path = join(STATE_DIRECTORY, name);
  writeFileSync(path, content);
  return path;
}

/** Returns the environment variables with which those programs, Helm and Traefik run. */
function installContainerTools() {
  const toolsDirectory = installFromCondaForge('image-tools', [
    'buildah=1.43',
    'podman=5.8',
    'runc=1.4',
    'kubernetes-helm=4.2.0',
    'traefik=3.7.1',
  ]);
  const netavarkPath = join(installFromDebian('netavark'), 'usr/lib/podman/netavark');
  const catatonitPath = join(installFromDebian('catatonit'), 'usr/bin/catatonit');
  mkdirSync(join(STATE_DIRECTORY, '.config/containers'), { recursive: true });
  // The images are built locally, so they have no signatures.
  writeConfigFile('.config/containers/policy.json', '{"default": [{"type": "insecureAcceptAnything"}]}');
  const storageConfig = `[storage]
driver = "overlay"
graphroot = "${STATE_DIRECTORY}/storage"
runroot = "${STATE_DIRECTORY}/run"
`;
  const containersConfig = `[containers]
default_sysctls = []
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
lock_type = "file"
events_logger = "none"
tmp_dir = "${STATE_DIRECTORY}/tmp"
conmon_path = ["${toolsDirectory}/bin/conmon"]
helper_binaries_dir = ["${dirname(netavarkPath)}", "${dirname(catatonitPath)}"]
[engine.runtimes]
runc = ["${toolsDirectory}/bin/runc"]
[network]
network_config_dir = "${STATE_DIRECTORY}/networks"
`;
  return {
    HOME: STATE_DIRECTORY,
    PATH: `${toolsDirectory}/bin:${process.env.PATH}:/usr/sbin:/sbin`,
    CONTAINERS_STORAGE_CONF: writeConfigFile('storage.conf', storageConfig),
    CONTAINERS_CONF: writeConfigFile('containers.conf', containersConfig),
    CONTAINERS_REGISTRIES_CONF: writeConfigFile('registries.conf', ''),
  };
}

export const TOOL_ENVIRONMENT = installContainerTools();
