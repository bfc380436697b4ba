#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: collector.sh
#
# Builds the OpenTelemetry Collector from Debian unstable's sources, with that suite's Go, unless
# it is in the cache. Prints the directory, which has otelcol and its version.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/apt.sh
. "$top/scripts/apt.sh"

[ $# = 0 ] || usage
package=golang-opentelemetry-collector-dev
# Large, and needed only by parts of its dependencies that it does not import.
unused='aws|google-api-dev|google-cloud-dev|go-github|arrow|mongo|envoyproxy|x-tools'

build()
{
	local names goroot

	say "building the OpenTelemetry Collector, which takes a few minutes"
	apt_use sid
	mapfile -t names < <(apt_closure $package golang-go | grep '^golang-' | grep -Ev "$unused")
	apt_unpack root "${names[@]}"
	goroot=$(echo "$PWD"/root/usr/lib/go-1.*)
	# Without optimisation it compiles faster, and is fast enough.
	env -i HOME="$PWD/root" GOROOT="$goroot" GOPATH="$PWD/root/usr/share/gocode" GO111MODULE=off \
		CGO_ENABLED=0 GOGC=400 "$goroot/bin/go" build -gcflags='all=-N -l -dwarf=false' \
		-ldflags=-s -o otelcol "$top/selftests/collector/main.go"
	apt_version $package >version
	rm -r root
}

once "$cache/collector" build
echo "$cache/collector"
