#!/bin/sh
# Installs the programs that the tests call homefeed with, if they are missing.
# Usage: outside-clients.sh
set -eu

has() { command -v "$1" >/dev/null; }
apt_packages='' brew_packages=''
lacks() { apt_packages="$apt_packages $1" brew_packages="$brew_packages $2"; }

has npm || lacks npm node
for program in curl jq openssl; do
    has $program || lacks $program $program
done
[ -n "$apt_packages" ] || exit 0

# The lists of packages are split into words on purpose.
# shellcheck disable=SC2086
if has apt-get; then
    sudo=''
    [ "$(id -u)" = 0 ] || sudo='sudo '
    echo "The tests need more programs. Installing with: ${sudo}apt-get install$apt_packages" >&2
    $sudo apt-get update -qq || true
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $apt_packages >&2
else
    echo "The tests need more programs. Installing with: brew install$brew_packages" >&2
    brew install $brew_packages >&2
fi
