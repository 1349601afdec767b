# What the scripts of the tests' Cassandra and Kafka share: finding Java, and fetching a server through Maven.
# The script that reads this sets: here, server (Cassandra), versions (of Java, as 11|17) and instead (of installing).

pom=$here/$(echo "$server" | tr '[:upper:]' '[:lower:]')-pom.xml
jars=${XDG_CACHE_HOME:-$HOME/.cache}/homefeed/$(basename "$pom" -pom.xml)-$(cksum <"$pom" | cut -d ' ' -f 1)
has() { command -v "$1" >/dev/null; }
stop() {
    echo "$*" >&2
    exit 1
}

find_java() {
    for java in "${JAVA_HOME:-/nowhere}/bin/java" java /usr/lib/jvm/*/bin/java \
        /opt/homebrew/opt/openjdk@17/bin/java /usr/local/opt/openjdk@17/bin/java; do
        "$java" -version 2>&1 | grep -qE "version \"($versions)[.\"]" && return
    done
    return 1
}

install() {
    if has apt-get; then
        sudo=''
        [ "$(id -u)" = 0 ] || sudo='sudo '
        echo "The tests' $server needs $1. Installing with: ${sudo}apt-get install $2" >&2
        $sudo apt-get update -qq || true
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$2" >&2
    elif has brew; then
        echo "The tests' $server needs $1. Installing with: brew install $3" >&2
        brew install "$3" >&2
    else
        stop "The tests' $server needs $1. Install it, or set $instead."
    fi
}

fetch() {
    find_java || { install 'Java 17' openjdk-17-jre-headless openjdk@17 && find_java; } ||
        stop "Found no Java that runs $server. Set JAVA_HOME to Java 17, or $instead."
    [ ! -d "$jars" ] || return 0
    has mvn || install Maven maven maven
    echo "Fetching $server through Maven into $jars" >&2
    mkdir -p "$(dirname "$jars")"
    draft=$(mktemp -d "$jars.XXXXXX")
    mvn --batch-mode --quiet --strict-checksums --file "$pom" -DoutputDirectory="$draft" \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies >&2 ||
        { rm -r "$draft" && stop "Maven could not fetch $server."; }
    mv "$draft" "$jars"
}
