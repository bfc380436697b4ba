# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# The stacks that the source of tricky.c calls for. Source it after common.sh.

tricky_modes=(library altstack huge context assembly fibers stub)

# tricky_is_whole BUILD: judges ./folded, which has waits too.
tricky_is_whole()
{
	local name main="^$1;(_start[^;]*;)*(__libc_start[^;]*;|libc_start[^;]*;|\\[[^;]*\\+0x[^;]*;)+main;run"
	local thread="^$1;(_*clone3?|\\[[^;]*\\+0x[^;]*|thread_start);(start|start_thread|\\[[^;]*\\+0x[^;]*)"

	# The kernel has "order", "printf" and "join" in its names too.
	sed -Ei 's/;(entry_SYSCALL|asm_(exc|sysvec|common)_|ret_from_fork|el0t_).* / /' folded
	share 99 "$thread;in_library(;|\$)" "^$1;.*(in_library|order|printf|qsort)"
	share 100 ';in_library;(.*qsort.*;)order(;|$)' "^$1;.*;order[; ]"
	share 100 "$main;library;(usleep|[_a-z]*join)" "^$1;.*(usleep|join)"
	share 100 "$main;altstack;raise;.*;in_handler;work" "^$1;.*in_handler;work"
	share 100 "$main;huge;in_huge;work" "^$1;.*in_huge;work"
	[[ $1 = musl* ]] || share 100 "^$1;[^;]*;in_context;work" "^$1;.*in_context;work"
	lacks folded "^$1;\\[(broken|truncated)\\];(.*;)?work[; ]"
	[ "$HOSTTYPE" = x86_64 ] || return 0
	for name in plain pushes aligns red_zone misleads 'calls;work'; do
		share 100 "$main;in_assembly;asm_$name" "^$1;.*asm_$name"
	done
	share 20 "^$1;fiber_finish;in_fiber;work" "^$1;.*in_fiber;work"
	share 20 "^$1;in_fiber;work" "^$1;.*in_fiber;work"
	share 100 "^$1;(fiber_finish;)?in_fiber;work" "^$1;.*in_fiber;work"
	share 100 "$main;in_stub;\\[unknown\\];work" "^$1;.*\\[unknown\\];work"
}
