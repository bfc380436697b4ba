/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NAMES_TRICKY_X86_H
#define NAMES_TRICKY_X86_H

void asm_plain(long rounds);
void asm_pushes(long rounds);
void asm_aligns(long rounds);
void asm_red_zone(long rounds);
void asm_misleads(long rounds);
void asm_opaque(long rounds, long bytes);
void asm_calls(void (*next)(void));
void asm_builtin(void (*next)(void), void (*litter)(void));

void fiber_enter(void (*entry)(void), void *top, void (*planted)(void));
void fiber_leave(void);
void fiber_finish(void);

extern const char stub_code[], stub_end[], process_code[], process_end[];
extern const char frameless_code[], frameless_end[];

#endif /* NAMES_TRICKY_X86_H */
