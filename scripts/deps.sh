#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: deps.sh GROUP...
#
# Installs those Debian packages of the groups in packages.txt that are missing, by sudo if need be.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

[ $# -gt 0 ] || usage

wanted=$(packages "$@" | while IFS='=' read -r package program; do
	[ -n "$program" ] && command -v "$program" >/dev/null || echo "$package"
done)

if ! command -v dpkg-query >/dev/null; then
	say "this is not Debian; assuming that it has the equivalents of: ${wanted//$'\n'/ }"
	exit 0
fi

installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
missing=()
for package in $wanted; do
	grep -qxF "${package//|/$'\n'}" <<<"$installed" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
	apt-get -qq -o DPkg::Lock::Timeout=900 -o Acquire::Retries=3 -o Dpkg::Use-Pty=0)
[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")

"${apt[@]}" update || say "some package lists could not be fetched; trying the rest"
for i in "${!missing[@]}"; do
	[[ ${missing[i]} = *'|'* ]] || continue
	# shellcheck disable=SC2086
	known=$(apt-cache madison ${missing[i]//|/ } 2>/dev/null | awk 'NR == 1 { print $1 }')
	missing[i]=${known:-${missing[i]%%|*}}
done
say "installing ${missing[*]}"
"${apt[@]}" install -y --no-install-recommends --no-remove "${missing[@]}" >"$cache/deps.log" || {
	tail -n 20 "$cache/deps.log" >&2
	die "apt could not install them; it is not allowed to remove a package that conflicts"
}
