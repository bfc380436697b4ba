/* SPDX-License-Identifier: GPL-2.0-only */
/* Assembly as it is in BLAS, codecs, crypto and libraries of fibers: with no unwind table. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name
#define SPIN(reg) 1: dec reg; jnz 1b

	.section .note.GNU-stack, "", @progbits
#ifdef __x86_64__
	.text
FUNCTION(asm_plain)
	SPIN(%rdi)
	ret
END(asm_plain)

FUNCTION(asm_pushes)
	push %rbx
	push %rbp
	sub $72, %rsp
	mov %rdi, %rbp
	SPIN(%rbp)
	add $72, %rsp
	pop %rbp
	pop %rbx
	ret
END(asm_pushes)

/* Keeps the old stack pointer in its frame, as x264's macros do. */
FUNCTION(asm_aligns)
	mov %rsp, %rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 128(%rsp)
	mov %rdi, %rax
	SPIN(%rax)
	mov 128(%rsp), %rsp
	ret
END(asm_aligns)

/* Keeps it below the stack pointer, and has a table that says so, as OpenSSL's SHA-256 does. */
FUNCTION(asm_red_zone)
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $256, %rsp
	and $-64, %rsp
	mov %rax, -8(%rsp)
	/* The CFA is *(rsp - 8) + 8. */
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
	mov %rdi, %rax
	SPIN(%rax)
	mov -8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(asm_red_zone)

/* Its table leaves out two pushes, and so has a return address of 0. */
FUNCTION(asm_misleads)
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	push $0
	push $0
	SPIN(%rdi)
	add $16, %rsp
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
END(asm_misleads)

FUNCTION(asm_calls)
	push %rbx
	sub $32, %rsp
	call *%rdi
	add $32, %rsp
	pop %rbx
	ret
END(asm_calls)

/* Its instructions do not tell how large its frame is. */
FUNCTION(asm_opaque)
	sub %rsi, %rsp
	SPIN(%rdi)
	add %rsi, %rsp
	ret
END(asm_opaque)

/* Keeps a frame pointer, but has a path that no analysis can follow, as V8's builtins have. */
FUNCTION(asm_builtin)
	push %rbp
	mov %rsp, %rbp
	push %rsi
	push %rsi
	test %rdi, %rdi
	jz 1f
	call *%rdi
	leave
1:	ret
END(asm_builtin)

/* Starts a function on another stack, with a return address that no call has left. */
FUNCTION(fiber_enter)
	.irp reg, rbx, rbp, r12, r13, r14, r15
	push %\reg
	.endr
	mov %rsp, home(%rip)
	mov %rsi, %rsp
	push %rdx
	jmp *%rdi
END(fiber_enter)

FUNCTION(fiber_finish)
	ud2
END(fiber_finish)

FUNCTION(fiber_leave)
	mov home(%rip), %rsp
	.irp reg, r15, r14, r13, r12, rbp, rbx
	pop %\reg
	.endr
	ret
END(fiber_leave)

	.lcomm home, 8

/* These are copied to anonymous memory. The first is like a trampoline of python -X perf. */
	.section .rodata
	.globl stub_code, stub_end, frameless_code, frameless_end, process_code, process_end
stub_code:
	sub $8, %rsp
	call *%rdi
	add $8, %rsp
	ret
stub_end:

/* It has a frame, and leaves its caller's frame pointer in place. */
frameless_code:
	push $0
	push $0
	push $0
	SPIN(%rdi)
	add $24, %rsp
	ret
frameless_end:

/* Like an Erlang process: frame records on a stack of its own, down to a null frame pointer. */
process_code:
	push %rbp
	mov %rsp, %rdx
	mov %rsi, %rsp
	xor %ebp, %ebp
	call 2f
	mov %rdx, %rsp
	pop %rbp
	ret
2:	push %rbp
	mov %rsp, %rbp
	SPIN(%rdi)
	leave
	ret
process_end:
#endif
