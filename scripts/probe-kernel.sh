#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: probe-kernel.sh MODULE_SYMVERS COMPILER FLAGS... > kprof_probes.h
#
# Finds what a kernel offers by compiling against its headers. Version numbers
# would mislead: stable and distribution kernels carry backports.
set -eu

symvers=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

headers='linux/blkdev.h linux/cgroup.h linux/fdtable.h linux/fs.h linux/highmem.h linux/irq_work.h
linux/mm.h linux/net.h linux/perf_event.h linux/sched.h net/net_namespace.h trace/events/block.h
trace/events/filemap.h trace/events/lock.h trace/events/sched.h trace/events/task.h'

# Parsing the headers is the slow part, so all probes share one file, a line
# each, and those whose line draws no error are present. The compiler reports
# an unknown function only once, so no two probes may depend on the same one.
probes='BIO_BDEV ((struct bio *)p)->bi_bdev
BIO_QUEUE_ALONE check_trace_callback_type_block_bio_queue((void (*)(void *, struct bio *))p)
CGROUP_ANCESTORS ((struct cgroup *)p)->ancestors[0]
CONTENTION check_trace_callback_type_contention_begin(p)
FILEMAP_FOLIO check_trace_callback_type_mm_filemap_add_to_page_cache((void (*)(void *, struct folio *))p)
FILES_LOOKUP_FD_RAW files_lookup_fd_raw(p, 0)
FILE_USER_PATH file_user_path(p)
FOLIOS folio_test_anon(p)
INODE_GET_CTIME inode_get_ctime(p)
INODE_GET_MTIME inode_get_mtime(p)
IRQ_WORK_IS_PENDING irq_work_is_pending(p)
KMAP_LOCAL_PAGE kmap_local_page(p)
NEVER current->no_such_member
SAMPLE_FLAGS ((struct perf_sample_data *)p)->sample_flags
SCHED_DELAYED current->se.sched_delayed
SOCK_FROM_FILE_ALONE sock_from_file(p)
SWITCH_STATE check_trace_callback_type_sched_switch((void (*)(void *, bool, struct task_struct *, struct task_struct *, unsigned int))p)
TASK_STATE current->__state
TASK_THROTTLED current->throttled
U64_CLONE_FLAGS check_trace_callback_type_task_newtask((void (*)(void *, struct task_struct *, u64))p)
UNIX_BIND_HASH ((struct netns_unix *)p)->table
VMA_ITERATOR vma_next(p)
VMA_LOOKUP vma_lookup(p, 0)
VM_FLAGS_MOD vm_flags_mod(p, 0, 0)'

# What the headers declare need not be open to modules.
exports='cgroup_get_from_id find_ge_pid mmput_async'

{
	# shellcheck disable=SC2086
	printf '#include <%s>\n' $headers
	echo 'struct folio;'
	echo "$probes" | while read -r name code; do
		echo "#line 1 \"probe_$name\""
		echo "void probe_$name(void *p) { (void)($code); }"
	done
} >"$work/probe.c"

LC_ALL=C "$@" -Wno-error -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
	-Wno-missing-prototypes -Wno-missing-declarations -fsyntax-only \
	"$work/probe.c" 2>"$work/log" || true

# One probe fails on every kernel, unless the compiler did not get that far.
if grep 'error: ' "$work/log" | grep -qv '^probe_' || ! grep -q '^probe_NEVER:' "$work/log"; then
	cat "$work/log" >&2
	echo "probe-kernel.sh: the kernel's headers do not compile" >&2
	exit 1
fi

echo "$probes" | while read -r name _; do
	grep -q "^probe_$name:.*error: " "$work/log" || echo "#define KPROF_HAVE_$name 1"
done
for name in $exports; do
	! grep -qw "$name" "$symvers" || echo "#define KPROF_HAVE_$(echo "$name" | tr '[:lower:]' '[:upper:]') 1"
done
