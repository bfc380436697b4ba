#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Targets that go by a name: processes, and units, containers and pods that restart.

# The kubelet's directories are made up, on a /var/log that only this test sees.
if [ "$EUID" = 0 ] && [ -e /dev/kprof ] && [ "${1-}" != private ]; then
	exec unshare --mount "$0" private
fi

# shellcheck source=lib/ktap.sh
. "$(dirname "$0")/lib/ktap.sh"

long='a-name-of-more-than-15-bytes'
uid=11111111-2222-3333-4444-55555555555
id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde

# wall_ms PID: in ./json.
wall_ms()
{
	jq --argjson pid "$1" '[.threads[] | select(.pid == $pid).wall_ns] | (add // 0) / 1e6 | floor' json
}

# The recorder is stopped all the while, so nothing can have waited for it.
units_and_names_are_followed_from_their_start()
{
	local unit reborn named renamed other

	need jq
	ln -s "$(type -P sleep)" "$long"
	ln -s "$(type -P sleep)" a-name-of-less
	unit=$(cgroup_new kprof-web.service)
	record_start --unit kprof-web --comm "$long" -o f
	has record.err "no process is named 'a-name-of-more-' yet"
	kill -STOP "$recorder"

	rmdir "$cgroup_mount$unit"
	in_cgroup "$(cgroup_new kprof-web.service/worker)" sleep 0.3 &
	reborn=$!
	"./$long" 0.3 &
	named=$!
	in_cgroup "$(cgroup_new other/kprof-web.service)" ./a-name-of-less 0.3 &
	other=$!
	(echo -n "$long" >/proc/self/comm && sleep 2 && exec ./a-name-of-less 0.1) &
	renamed=$!
	wait "$reborn" "$named" "$other" "$renamed"
	kill -CONT "$recorder"
	wait_until grep -q 'kprof-web.service has restarted' record.err
	record_stop

	"$PROFCTL" report f --format json -o json
	(($(wall_ms "$reborn") >= 300)) || fail "the unit has $(wall_ms "$reborn") ms"
	(($(wall_ms "$named") >= 300)) || fail "the process has $(wall_ms "$named") ms"
	(($(wall_ms "$renamed") >= 500)) || fail "the renamed process has $(wall_ms "$renamed") ms"
	equal 'the threads of that other name' 0 "$(jq '[.threads[] | select(.comm == "a-name-of-less")] | length' json)"
}

# start_pod NAME N: its UID and its container's ID end in N. Sets $pod. It has run before its
# logs tell of it, as when the recorder is slow to look.
start_pod()
{
	pod=$(cgroup_new "kubepods/burstable/pod$uid$2")
	start_container "$@"
	mkdir "/var/log/pods/shop_$1_$uid$2"
}

# start_container POD N: it runs before the kubelet links its log, as a real one does.
start_container()
{
	mkdir "$cgroup_mount$pod/$id$2"
	in_cgroup "$pod/$id$2" sleep 1000 &
	wait_until grep -qx sleep "/proc/$!/comm"
	ln -s absent "/var/log/containers/$1_shop_app-$id$2.log"
}

# remove CGROUP
remove()
{
	cgroup_kill "$1"
	wait_until grep -q 'populated 0' "$cgroup_mount$1/cgroup.events"
	find "$cgroup_mount$1" -depth -type d -delete
}

pods_and_their_containers_are_found_again()
{
	local pod web

	need jq
	mount -t tmpfs logs /var/log
	mkdir /var/log/{pods,containers}
	start_pod web-0 1
	web=$pod
	start_pod db-0 2
	record_start --pod shop/web-0 --container "${id}2" -o f
	defer cat record.err

	remove "$pod/${id}2"
	start_container db-0 3
	remove "$web"
	start_pod web-0 4
	start_pod web-1 5
	# One that came and went between two looks.
	ln -s absent "/var/log/containers/db-0_shop_app-${id}6.log"
	wait_until grep -q 'container app of pod shop/db-0 has restarted, and is followed' record.err
	wait_until grep -q 'pod shop/web-0 has restarted, and is followed' record.err
	wait_until grep -q 'db-0 has restarted and ended, too soon' record.err
	record_stop

	"$PROFCTL" report f --format json -o json
	equal 'the containers' 'db-0/app/2 db-0/app/3 web-0/app/1 web-0/app/4' \
		"$(jq -r '[.threads[] | "\(.pod)/\(.container)/\(.container_id[63:])"] | unique | join(" ")' json)"
	has json 'web-0 has restarted, and is followed again; its start is missing, with up to'
	equal 'how many were told of as missed' 1 "$(grep -c 'too soon' record.err)"
}

each_can_be_removed()
{
	local unit name=(--name "restarts-$$")

	unit=$(cgroup_new kprof-web.service)
	"$PROFCTL" start "${name[@]}" --unit kprof-web --comm one,two --cgroup "$(cgroup_new kprof-db.service)"
	defer "$PROFCTL" stop "${name[@]}" --discard
	rmdir "$cgroup_mount$unit"
	"$PROFCTL" target remove "${name[@]}" --cgroup "$unit" --unit kprof-db --comm one
	exits 0 "$PROFCTL" status "${name[@]}"
	has out 'targets +processes named two$'
	lacks out 'kprof-|named one'
}

require_module
run_cases units_and_names_are_followed_from_their_start pods_and_their_containers_are_found_again \
	each_can_be_removed
