#!/bin/sh
# A throwaway Kafka 4 on loopback, for tests: broker and controller in one. It is tuned to start fast.
# Usage: kafka.sh fetch
#        kafka.sh run FOLDER PORT CONTROLLER_PORTS [OWNER_PID]    (it ends when the owner does)
# CONTROLLER_PORTS is this broker's, followed by those of the others in its cluster, as in 9093,9095,9097.
# FOLDER/extra.properties, if there is one, adds settings.
# A broker that was killed comes back with its data when it is run again in its folder.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
server=Kafka versions='1[7-9]|[2-9][0-9]' instead='HOMEFEED_TEST_KAFKA_URL to a Kafka'
. "$here/java.sh"

run() {
    folder=$1 owner=${4:-} node=${3%%,*} voters='' brokers=0
    # A node's ID is its controller's port.
    for port in $(echo "$3" | tr , ' '); do
        voters=${voters:+$voters,}$port@127.0.0.1:$port brokers=$((brokers + 1))
    done
    mkdir -p "$folder"
    settings=$folder/server.properties
    sed "s/@PORT@/$2/g; s/@NODE@/$node/g; s/@VOTERS@/$voters/; s/@BROKERS@/$brokers/; s/@MAJORITY@/$((brokers / 2 + 1))/" \
        "$here/kafka.properties" >"$settings"
    echo "log.dirs=$folder/data" >>"$settings"
    [ ! -f "$folder/extra.properties" ] || cat "$folder/extra.properties" >>"$settings"
    set -- "$java" -Xms128m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -classpath "$jars/*"
    [ -d "$folder/data" ] || "$@" kafka.tools.StorageTool format --config "$settings" --cluster-id homefeed-tests-0000000
    [ -n "$owner" ] || exec "$@" kafka.Kafka "$settings"
    "$@" kafka.Kafka "$settings" &
    broker=$!
    trap 'kill -9 "$broker" 2>/dev/null; wait "$broker" || true; is_owned || rm -rf "$folder"' EXIT
    trap exit INT TERM HUP
    while is_owned && kill -0 "$broker" 2>/dev/null; do sleep 0.2; done
}

is_owned() { kill -0 "$owner" 2>/dev/null; }

case ${1:-} in
fetch) fetch ;;
run) shift && fetch && run "$@" ;;
*) stop "Usage: kafka.sh fetch | run FOLDER PORT CONTROLLER_PORTS [OWNER_PID]" ;;
esac
