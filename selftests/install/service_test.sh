#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# kprof.service under a real systemd, and the DaemonSet's container under crun. Each case goes on
# from where the last one left the machine.

# shellcheck source=selftests/install/cases.sh
. ./cases.sh

state=/var/lib/kprof
uid=11111111-2222-3333-4444-555555555555
printf -v id 'a%.0s' {1..64}

# wait_until COMMAND...
wait_until()
{
	local - end=$((SECONDS + 60))

	set +x
	until "$@"; do
		((SECONDS < end)) || { journalctl -n 30 -o cat; return 1; }
		sleep 1
	done
}

# property NAME [UNIT]
property()
{
	systemctl show -P "$1" "${2-kprof}"
}

# logged REGEX: by the service's present run.
logged()
{
	journalctl -o cat "_SYSTEMD_INVOCATION_ID=$(property InvocationID)" | grep -E "$1"
}

# recording_after PID: the service is, in another process than that.
recording_after()
{
	[[ $(property MainPID) != @(0|"$1") ]] && logged ^recording
}

# has_rotated DIR
has_rotated()
{
	compgen -G "$1/kprof.data.2*"
}

# Moves the service's window to ./window.
rotate()
{
	rm -f "$state"/kprof.data.2*
	systemctl kill --kill-who=main --signal=USR2 kprof
	wait_until has_rotated "$state"
	mv "$state"/kprof.data.2* window
}

# has_thread PID FILE...
has_thread()
{
	profctl report "${@:2}" --format json | jq -e "any(.threads[]; .pid == $1 and .wall_ns > 0)"
}

# next_window_has PID REGEX
next_window_has()
{
	rotate && profctl report window --pid "$1" --format folded | grep -E "$2"
}

# bundle NAME
bundle()
{
	mkdir -p "$1/root"
	ln -s usr/bin usr/lib usr/lib64 "$1/root"
	cp "$1.json" "$1/config.json"
}

# chain's functions are named only by a debug file, and its leaves only by a perf map. Both are in
# the container's own root. Python's names are in the memory of another user's process.
# has_the_containers_names FILE
has_the_containers_names()
{
	profctl report "$1" --comm chain,python3 --mode wall --format folded | tee folded
	grep -q ';Basket\.price;' folded
	[ "$(sed -nE 's/.*;main;outer;middle;(jit;)?(jitted_.) .*/\2/p' folded | sort -u | xargs)" = \
		'jitted_0 jitted_1 jitted_2 jitted_3' ]
}

starts_with_the_machine_once_enabled()
{
	dpkg -i --ignore-depends=dkms kprof-dkms_*.deb profctl_*.deb
	[ "$(property ActiveState)" = inactive ]
	[ ! -e /sys/module/kprof ]
	# An emulated CPU is so slow that the unit's limit would leave a sample a second.
	sed -i 's/^KPROF_OPTIONS="/&--max-overhead 0 /' /etc/default/kprof
	systemctl enable kprof
	systemctl start multi-user.target
	wait_until recording_after 0
}

names_a_container_as_a_shell_does()
{
	bundle workload
	mv app workload/root
	printf '1000%d000 100 jitted_%d\n' 0 0 1 1 2 2 3 3 >workload/root/app/map
	cat >workload/root/app/shop.py <<-END
		import time
		class Basket:
		    def price(self):
		        time.sleep(0.2)
		print("ready", flush=True)
		while True:
		    Basket().price()
	END
	mkdir -p "/var/log/pods/shop_web-0_$uid" /var/log/containers
	ln -s absent "/var/log/containers/web-0_shop_app-$id.log"

	crun run --detach --bundle workload workload >workload.out
	wait_until grep ready workload.out
	profctl record -a -d 3 -o shell
	rotate
	crun pause workload
	has_the_containers_names shell
	has_the_containers_names window
	profctl report window --pod web-0 --by namespace,pod,container --format folded |
		grep '^shop;web-0;app;'
}

parses_dwarf_without_capabilities()
{
	local pid parsers=0

	for pid in $(</sys/fs/cgroup/system.slice/kprof.service/cgroup.procs); do
		grep -Eq '^Max open files +0 ' "/proc/$pid/limits" || continue
		grep -E '^CapPrm:\s0+$' "/proc/$pid/status"
		parsers=$((parsers + 1))
	done
	((parsers))
}

survives_a_full_disk()
{
	local pid

	pid=$(property MainPID)
	cat /dev/zero >"$state"/filler || true
	crun resume workload
	wait_until logged 'No space left'
	sleep 2 &
	wait $!
	crun pause workload
	rm "$state"/filler
	wait_until logged 'works again'
	rotate
	has_thread $! window
	[ "$(property MainPID)" = "$pid" ]
}

survives_a_restart_and_a_crash()
{
	local pid

	pid=$(property MainPID)
	sleep 1 &
	wait $!
	systemctl restart kprof
	has_thread $! "$state"/kprof.data.2*
	wait_until recording_after "$pid"

	pid=$(property MainPID)
	kill -KILL "$pid"
	wait_until recording_after "$pid"
}

# To dpkg, the same version again is an upgrade too.
survives_an_upgrade()
{
	local pid module

	pid=$(property MainPID)
	dpkg -i profctl_*.deb
	wait_until recording_after "$pid"

	pid=$(property MainPID)
	module=$(stat -c %i /sys/module/kprof)
	dpkg -i --ignore-depends=dkms kprof-dkms_*.deb
	wait_until recording_after "$pid"
	[ "$(stat -c %i /sys/module/kprof)" != "$module" ]
}

# Only debuginfod has this program's symbols.
follows_a_unit_through_its_restart()
{
	local first second cgroup

	python3 -B debuginfod.py served >port 2>served.log &
	systemd-run --unit web --uid nobody --service-type exec "$PWD/stripped" spin 3600000
	wait_until test -s port
	printf '%s\n' 'KPROF_TARGETS="--unit web"' "DEBUGINFOD_URLS=http://127.0.0.1:$(<port)" \
		>>/etc/default/kprof
	systemctl restart kprof
	wait_until recording_after 0

	first=$(property MainPID web)
	cgroup=$(stat -c %i /sys/fs/cgroup/system.slice/web.service)
	systemctl restart web
	second=$(property MainPID web)
	[ "$(stat -c %i /sys/fs/cgroup/system.slice/web.service)" != "$cgroup" ]
	wait_until logged 'web.service has restarted, and is followed from its start'
	rotate
	has_thread "$first" window
	has_thread "$second" window
	# Names that are slow to come go into a later window.
	wait_until next_window_has "$second" ';main;outer;middle;spin;inner;count_to '
	compgen -G '/var/cache/kprof/*/debuginfo'
	systemctl stop web
}

the_daemonset_names_pods_and_their_code()
{
	local agent

	systemctl stop kprof web || true
	mkdir "$state-daemonset"
	bundle agent
	crun resume workload
	crun run --bundle agent agent 2>agent.err &
	agent=$!
	wait_until grep ^recording agent.err || { cat agent.err; false; }
	sleep 3
	crun kill agent TERM
	wait "$agent"
	crun kill workload KILL
	cat agent.err
	has_the_containers_names "$state-daemonset"/kprof.data.2*
	profctl report "$state-daemonset"/kprof.data.2* | grep 'container app .* pod shop/web-0'
}

the_daemonset_says_why_it_must_be_privileged()
{
	bundle unprivileged
	crun run --bundle unprivileged unprivileged 2>&1 | grep 'is in a cgroup namespace'
}

cp -r "$top"/build/{deb/*.deb,install/service/*} "$top/selftests/names/debuginfod.py" "$KPROF_KO" .
hide_checkout
isolate_dpkg
# DKMS takes minutes here, and deb_test.sh runs it. This stand-in installs the host's build.
mkdir -p /usr/lib/dkms
printf '#!/bin/sh\ninstall -Dt %s /tmp/kprof.ko && depmod\n' "$modules/updates" >/usr/lib/dkms/common.postinst
chmod +x /usr/lib/dkms/common.postinst
ln -sf true /usr/bin/dkms
mkdir -p "$state"
mount -t tmpfs -o size=16M small "$state"
wait_until systemctl -q is-active basic.target

check starts_with_the_machine_once_enabled names_a_container_as_a_shell_does \
	parses_dwarf_without_capabilities survives_a_full_disk survives_a_restart_and_a_crash \
	survives_an_upgrade follows_a_unit_through_its_restart \
	the_daemonset_names_pods_and_their_code the_daemonset_says_why_it_must_be_privileged
finish
