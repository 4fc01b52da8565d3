#!/bin/sh
# source.sh SUITE DIRECTORY: unpacks the source of the Open MPI in a suite of Debian, without
# Debian's patches. It asks the mirror that apt uses, and leaves apt's own lists alone.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial source

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
if [ -z "$mirror" ]; then
    echo "apt knows no mirror of Debian: run 'sudo apt-get update'" >&2
    exit 1
fi
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >list

apt() {
    apt-get -qq -o "Dir::Etc::SourceList=$work/list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root "$@"
}
apt update
apt source --download-only "openmpi/$1"
tar -xf openmpi_*.orig.tar.* -C source --strip-components 1
mkdir -p "$(dirname "$2")"
mv source "$2"
