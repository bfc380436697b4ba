#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: runtimes.sh NAME=VERSION
#
# Installs one of conda-forge's packages into the cache, unless it is there, and prints the
# directory. The programs are in its bin/. Examples: python=3.13, openjdk=21, go-nocgo=1.26.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[[ $# = 1 && $1 =~ ^[a-z][a-z0-9-]*=[0-9][0-9.]*$ ]] || usage
package=$1
dir=$cache/runtimes/${package/=/-}

fetch()
{
	command -v micromamba >/dev/null ||
		die "$package comes from conda-forge: install micromamba, and put it on PATH"
	say "fetching $package"
	micromamba create --quiet --yes --root-prefix "$cache/runtimes/mamba" --prefix "$dir/env" \
		--override-channels --channel conda-forge "$package"
}

mkdir -p "$cache/runtimes"
once "$dir" fetch
echo "$dir/env"
