#!/bin/sh
# Generates the configure script of a git checkout.
set -eu
cd "$(dirname "$0")"
if ! command -v autoreconf >/dev/null; then
	echo "autogen.sh: autoreconf is missing; run scripts/install-deps" >&2
	exit 1
fi
mkdir -p m4
autoreconf --install
