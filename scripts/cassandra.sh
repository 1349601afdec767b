#!/bin/sh
# A throwaway Cassandra 5 on loopback, for tests. It is tuned to start fast, and keeps nothing safe.
# Usage: cassandra.sh fetch
#        cassandra.sh run FOLDER PORT GOSSIP_PORT [OWNER_PID]    (it ends when the owner does)
# With NODE set to 1, 2 or 3, it is that node of three, on 127.0.0.NODE. All three take the same ports. A node that was
# killed comes back with its data when it is run again in its folder.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
server=Cassandra versions='11|17' instead='HOMEFEED_TEST_STORE_URL to a CQL server'
. "$here/java.sh"

run() {
    folder=$1 owner=${4:-}
    mkdir -p "$folder/triggers"
    node=${NODE:-1} seeds=127.0.0.1:$3 threads=32
    # A request that waits for a dead node holds its thread until it times out.
    [ -z "${NODE:-}" ] || seeds=$seeds,127.0.0.2:$3,127.0.0.3:$3 threads=128
    # Tokens a third of the ring apart: 0 for the first node.
    token=$(((node % 3 - 1) * 6148914691236517205))
    sed -e "s/@PORT@/$2/; s/@GOSSIP_PORT@/$3/; s/@NODE@/$node/; s/@SEEDS@/$seeds/; s/@TOKEN@/$token/" \
        -e "s/@THREADS@/$threads/" "$here/cassandra.yaml" >"$folder/cassandra.yaml"
    if [ -n "${NODE:-}" ]; then
        # A batch that was cut short is replayed after 5 s, and not after twice the long timeout for writes.
        set -- -Dcassandra.batchlog.replay_timeout_in_ms=5000 -Dcassandra.set_sep_thread_name=false
        # Idle threads look for work every 10 microseconds. This lets Linux wake them every 500, which spares the cores.
        { echo 500000 >/proc/self/timerslack_ns; } 2>/dev/null || true
    else
        # A single node waits for no other, and need not save its schema, as it never restarts.
        set -- -Dcassandra.superuser_setup_delay_ms=0 -Dcassandra.unsafesystem=true \
            -Dcassandra.test.flush_local_schema_changes=false
    fi
    for package in java.base/java.io java.base/java.lang java.base/java.lang.module java.base/java.lang.reflect \
        java.base/java.math java.base/java.net java.base/java.nio java.base/java.util java.base/java.util.concurrent \
        java.base/java.util.concurrent.atomic java.base/jdk.internal.loader java.base/jdk.internal.math \
        java.base/jdk.internal.misc java.base/jdk.internal.module java.base/jdk.internal.ref \
        java.base/jdk.internal.reflect java.base/jdk.internal.util.jar java.base/sun.nio.ch \
        java.management/com.sun.jmx.remote.security java.management.rmi/com.sun.jmx.remote.internal.rmi \
        java.rmi/sun.rmi.registry java.rmi/sun.rmi.server java.sql/java.sql jdk.management/com.sun.management.internal; do
        set -- "$@" "--add-opens=$package=ALL-UNNAMED"
    done
    set -- "$java" "$@" -Xms768m -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -javaagent:"$(echo "$jars"/jamm-*.jar)" -classpath "$jars/*" \
        -Dlogback.configurationFile="$here/cassandra-logback.xml" -Dcassandra-foreground=yes \
        -Dcassandra.config="file://$folder/cassandra.yaml" -Dcassandra.storagedir="$folder" \
        -Dcassandra.triggers_dir="$folder/triggers" -Dcassandra.skip_wait_for_gossip_to_settle=0 \
        -Dcassandra.ring_delay_ms=0 -Dcassandra.skip_sync=true \
        org.apache.cassandra.service.CassandraDaemon
    [ -n "$owner" ] || exec "$@"
    "$@" &
    server=$!
    trap 'kill -9 "$server" 2>/dev/null; wait "$server" || true; rm -rf "$folder"' EXIT
    trap exit INT TERM HUP
    while kill -0 "$owner" 2>/dev/null && kill -0 "$server" 2>/dev/null; do sleep 0.2; done
}

case ${1:-} in
fetch) fetch ;;
run) shift && fetch && run "$@" ;;
*) stop "Usage: cassandra.sh fetch | run FOLDER PORT GOSSIP_PORT [OWNER_PID]" ;;
esac
