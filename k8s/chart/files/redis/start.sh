# Starts the bundled Redis.
set -eu
cd /data
# An interrupted rewrite, or the restore scripts of 0.2.0, can leave a copy of the data that no erasure would reach.
rm -rf temp-* backup-* restore-* before-restore

# The configuration is passed on standard input, to keep the password out of the process list.
exec redis-server - <<CONF
dir /data
appendonly yes
appendfsync always
save ""
maxmemory $MAXMEMORY
maxmemory-policy noeviction
repl-diskless-sync-delay 0
requirepass "$REDISCLI_AUTH"
unixsocket /run/redis/redis.sock
unixsocketperm 700
port 0
tls-port 6379
tls-auth-clients no
tls-cert-file /etc/arda/tls/tls.crt
tls-key-file /etc/arda/tls/tls.key
CONF
