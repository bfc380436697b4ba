// SPDX-License-Identifier: GPL-2.0-only
/* bpf NAME MS LINGER_MS: loads a BPF program, runs it, and keeps it loaded a while longer. */
#include <err.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define LENGTH 2000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH];
	static union bpf_attr load, run;
	static char packet[64];
	int fd;

	if (argc != 4)
		errx(2, "usage: bpf NAME MS LINGER_MS");
	take_name();
	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;

	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = LENGTH;
	load.license = (uintptr_t) "GPL";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", argv[1]);
	fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (fd < 0)
		err(4, "loading");

	run.test.prog_fd = fd;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 200;
	for (struct budget time = budget_of(atol(argv[2])); has_time(&time);)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
			err(1, "running");
	return usleep(1000 * atol(argv[3]));
}
