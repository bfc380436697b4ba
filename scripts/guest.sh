#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: [ARCH=arm64] guest.sh [OPTION...] -- COMMAND...
#
# Runs COMMAND as root in a QEMU guest that sees the host's files and cannot change them.
#
#   --kernel NAME  5.10, 6.1 (default), 6.12, newest or debug
#   --cpus N       default 2, or 1 with --icount
#   --mem SIZE     in MiB or with a unit; default 2G
#   --numa         two NUMA nodes, with CPU 0 on the first and the rest on the second
#   --icount       a nanosecond is an instruction; no kernel checks
#   --timeout S    default 600
#   --append ARGS  more kernel parameters
#   --no-load      do not load build/NAME/kprof.ko
#   --systemd      systemd is process 1, with none of the host's services
#   --out DIR      the one writable directory, $KPROF_OUT in the guest; default build/out
#
# The exit status is COMMAND's, or 125 if the kernel warned, crashed or hung.

# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

kernel=6.1 cpus='' mem=2G numa='' smp='' icount='' timeout=600 append='' load=1 out=$top/build/out
systemd=''

while [ $# -gt 0 ]; do
	case $1 in
	--kernel) kernel=${2?}; shift ;;
	--cpus) cpus=${2?}; shift ;;
	--mem) mem=${2?}; shift ;;
	--numa) numa=1 ;;
	--icount) icount=1 ;;
	--timeout) timeout=${2?}; shift ;;
	--append) append+=" ${2?}"; shift ;;
	--no-load) load= ;;
	--systemd) systemd=1 ;;
	--out) out=${2?}; shift ;;
	--) shift; break ;;
	*) usage ;;
	esac
	shift
done
[ $# -gt 0 ] || usage

# What a kernel that survives says when something is wrong with it.
splat='^\[[ 0-9.]*\] (WARNING:|BUG[: ]|UBSAN:|ODEBUG:|Oops|Kernel panic|INFO: (task|trying)'
splat+='|rcu: INFO:|watchdog: BUG|kernel BUG|irq [0-9]+: nobody cared|NOHZ tick-stop error)'

make_initramfs()
{
	local modules=(virtio_pci 9pnet_virtio 9p overlay) release n=10 file

	release=$(ls "$kdir/lib/modules")
	mkdir -p "$run/initramfs/"{bin,links,modules,proc}
	ln -s /proc/self/fd "$run/initramfs/links/fd"
	ln -s fd/0 "$run/initramfs/links/stdin"
	ln -s fd/1 "$run/initramfs/links/stdout"
	ln -s fd/2 "$run/initramfs/links/stderr"
	cp "$("$top/scripts/kernel.sh" busybox)/bin/busybox" "$run/initramfs/bin/"
	cp "$top/scripts/guest/init.sh" "$run/initramfs/init"
	modprobe -d "$kdir" -S "$release" -C /dev/null --show-depends -a "${modules[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
		n=$((n + 1))
		xz -dcf "$file" >"$run/initramfs/modules/$n.ko"
	done
	declare -p top cache root kdir release ko out load timeout icount systemd |
		sed 's/^declare -[^ ]* //' >"$run/initramfs/settings"
	(cd "$run/initramfs" && find . | cpio --quiet -o -H newc -R 0:0) >"$run/initramfs.cpio"
}

make_job()
{
	local name

	export KPROF_KERNEL=$kernel KPROF_KO=$ko KPROF_OUT=$out KPROF_CACHE=$cache
	for name in "${!KPROF_@}"; do
		printf 'export %s=%q\n' "$name" "${!name}"
	done
	printf 'export HOME=/root LANG=C.UTF-8 PATH=%q\n' \
		"$tree/ctl:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	printf 'cd %q && exec' "$tree"
	printf ' %q' "$@"
	echo
}

# share TAG DIR [OPTIONS]
share()
{
	qemu+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3-}")
}

fail()
{
	local first

	# A report's first lines name the fault, and a panic's dump can push them out of the tail.
	first=$(grep -anEm1 "$splat" "$log" | cut -d: -f1) || true
	if [ -n "$first" ]; then
		sed -n "$((first > 10 ? first - 10 : 1)),$((first + 110))p" "$log" >&2
	else
		tail -n 80 "$log" >&2
	fi
	say "$1; the kernel's log is $log"
	exit 125
}

# On a busy host, an emulated 5.10 can come up with no timer on one CPU.
stalls_in_boot()
{
	while [ ! -e "$run/booted" ] && kill -0 "$pid" 2>/dev/null; do
		if grep -aq 'rcu: INFO:' "$log" && [ ! -e "$run/booted" ]; then
			return 0
		fi
		sleep 0.5
	done
	return 1
}

cleanup()
{
	[ -z "$pid" ] || kill "$pid" 2>/dev/null || true
	rm -rf "$run"
}

ko=$top/build/$prefix$kernel/kprof.ko
log=$top/build/$prefix$kernel/console.log
kdir=$("$top/scripts/kernel.sh" "$kernel")
qdir=$("$top/scripts/qemu.sh")/usr
if [ -n "$load" ] && [ ! -e "$ko" ]; then
	die "there is no $ko: run make guest-module KERNEL=$kernel${ARCH:+ ARCH=$ARCH}"
fi
mkdir -p "$out" "${log%/*}"
out=$(realpath "$out")

params='loglevel=5 printk.time=1 panic=-1 oops=panic cryptomgr.notests'
accel=(-accel 'tcg,thread=multi')
if [ -n "$icount" ]; then
	accel=(-accel 'tcg,thread=single' -icount 'shift=0,sleep=off')
	cpus=${cpus:-1}
else
	cpus=${cpus:-2}
	# An emulated CPU does not speculate, and return thunks halve its speed.
	params+=' panic_on_warn=1 mitigations=off'
	# Its 9p allocates a whole message buffer for each request, which Debian's default would clear.
	[ "$kernel" != 5.10 ] || params+=' init_on_alloc=0'
	# The caches whose objects kprof makes or holds; all would take half as long again. KASAN
	# does the same job better.
	[ "$kernel" = debug ] || params+=' slub_debug=FZP,kmalloc-*,kprof_slot,task_struct,mm_struct,filp'
fi

if [ "$arch" = arm64 ]; then
	root=$("$top/scripts/sysroot.sh" guest)
	tree=$top/build/arm64
	# The architected cipher for pointer authentication is very slow to emulate.
	qemu=("$qdir/bin/qemu-system-aarch64" -M 'virt,gic-version=3' -cpu 'max,pauth-impdef=on,sve=off')
	params+=' console=ttyAMA0'
	mkdir -p "$tree"
else
	root=
	tree=$top
	qemu=("$qdir/bin/qemu-system-x86_64" -M 'q35,sata=off,smbus=off,i8042=off' -cpu 'max,la57=off')
	# A busy host makes the guest distrust its timers, and fall back on a very slow clock.
	params+=' console=ttyS0 tsc=reliable no_timer_check'
	# Some virtual machines offer a /dev/kvm under which a stock kernel hangs.
	if [ -z "$icount" ] && [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		accel=(-accel kvm)
		params=${params/ mitigations=off/}
	fi
fi
if [ -n "$numa" ]; then
	[[ $mem = *[A-Za-z] ]] || mem+=M
	# Linux warns of CPUs that share a cache but not a node.
	smp=,sockets=$cpus
	half=$(($(numfmt --from=iec "${mem^^}") / 2))
	qemu+=(-object "memory-backend-ram,id=node0,size=$half" -numa 'node,memdev=node0,cpus=0'
		-object "memory-backend-ram,id=node1,size=$half"
		-numa "node,memdev=node1,cpus=1-$((cpus - 1))")
fi
"${qemu[0]}" --version >/dev/null || die "QEMU lacks its libraries: run scripts/deps.sh guest"

pid=
run=$(mktemp -d)
trap cleanup EXIT
trap 'exit 130' INT TERM HUP
make_initramfs
make_job "$@" >"$run/job"
: >"$run/output"

share host / ,readonly=on
share out "$out"
share run "$run"

# Guests that compete for the host's CPUs make each other's timing worthless.
exec 9>"$cache/guest.lock"
flock -n 9 || { say "waiting for another guest to finish"; flock 9; }

for tries_left in 2 1 0; do
	: >"$log"
	timeout --foreground -k 5 "$timeout" "${qemu[@]}" "${accel[@]}" -smp "$cpus$smp" -m "$mem" \
		-L "$qdir/share/qemu" -nodefaults -display none -nic none -no-reboot -serial "file:$log" \
		-kernel "$kdir/vmlinuz" -initrd "$run/initramfs.cpio" -append "$params$append" </dev/null &
	pid=$!
	if [ "$tries_left" = 0 ] || ! stalls_in_boot; then
		break
	fi
	say "the kernel stalled before kprof was loaded; booting again"
	kill "$pid" || true
	wait "$pid" || true
done
tail -s 0.1 -c +1 --pid "$pid" -f "$run/output" 9>&- &
status=0
wait "$pid" || status=$?
pid=
wait

if grep -aqE "$splat" "$log"; then
	fail "the kernel reported a fault"
elif [ "$status" = 124 ] || [ "$status" = 137 ]; then
	fail "the guest was still running after $timeout s"
elif [ "$status" != 0 ] || [ ! -s "$run/status" ]; then
	fail "the guest stopped before the command ended"
fi
exit "$(<"$run/status")"
