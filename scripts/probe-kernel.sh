#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: probe-kernel.sh COMPILER FLAGS... > kprof_probes.h
#
# Finds what a kernel offers by compiling against its headers. Version numbers
# would mislead: stable and distribution kernels carry backports.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Parsing the headers is the slow part, so all probes share one file, a line
# each, and those whose line draws no error are present.
probes='VM_FLAGS_MOD vm_flags_mod(vma, 0, 0)
FILE_USER_PATH file_user_path(vma->vm_file)
INODE_GET_CTIME inode_get_ctime(file_inode(vma->vm_file))
INODE_GET_MTIME inode_get_mtime(file_inode(vma->vm_file))
SCHED_DELAYED current->se.sched_delayed
U64_CLONE_FLAGS check_trace_callback_type_task_newtask((void (*)(void *, struct task_struct *, u64))0)'

{
	printf '#include <%s>\n' linux/fs.h linux/mm.h linux/sched.h trace/events/task.h
	echo "$probes" | while read -r name code; do
		echo "#line 1 \"probe_$name\""
		echo "void probe_$name(struct vm_area_struct *vma) { (void)($code); }"
	done
} >"$work/probe.c"

LC_ALL=C "$@" -Wno-error -Werror=implicit-function-declaration -Werror=incompatible-pointer-types \
	-Wno-missing-prototypes -Wno-missing-declarations -fsyntax-only "$work/probe.c" \
	2>"$work/log" || true

if grep 'error' "$work/log" | grep -v '^probe_' | grep -qv '^cc1: some warnings'; then
	cat "$work/log" >&2
	echo "probe-kernel.sh: the kernel's headers do not compile" >&2
	exit 1
fi

echo "$probes" | while read -r name _; do
	grep -q "^probe_$name:.*error" "$work/log" || echo "#define KPROF_HAVE_$name 1"
done
