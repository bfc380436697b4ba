/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SHIM_COMPILER_H
#define SHIM_COMPILER_H

/* Called before each access that the protocol marks, so that the test can interrupt it there. */
void shim_step(void);

#define likely(cond)	   (cond)
#define unlikely(cond)	   (cond)
#define barrier()	   (shim_step(), __atomic_signal_fence(__ATOMIC_SEQ_CST))
#define READ_ONCE(x)	   (shim_step(), __atomic_load_n(&(x), __ATOMIC_RELAXED))
#define WRITE_ONCE(x, val) shim_store(&(x), val, __ATOMIC_RELAXED)

/* The step falls between computing the value and storing it. */
#define shim_store(p, val, order)                    \
	do {                                         \
		__typeof__(*(p)) value__ = (val);    \
		shim_step();                         \
		__atomic_store_n(p, value__, order); \
	} while (0)

#endif
