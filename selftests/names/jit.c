// SPDX-License-Identifier: GPL-2.0-only
/*
 * jit HOW MEMORY TURNS MS
 *
 * A JIT that puts function after function at one address, each for MS of CPU time. run_even()
 * calls those named even_N and run_odd() those named odd_N, so a stack shows whether its name is
 * right. MEMORY is "anon", "memfd", or a file to create, map twice and delete. HOW it tells:
 *
 *	append, rewrite	a perf map, which gets a line or is written anew for each function
 *	exit		a perf map, once it has finished
 *	buffered	a perf map, through a buffer that spills in the middle of a line
 *	never		no file. It writes its code's address to ./address
 *	jitdump		./jit-PID.dump. The code keeps no frame pointer, and odd_N runs after a move
 *	jitdump-exit	the same, all written once it has finished
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SIZE	4096
#define KEPT	__attribute__((noipa))
#define IS(way) (!strcmp(how, way))

/* Both count down their argument. The tables are a CIE's fields and program, and an FDE's. */
#ifdef __x86_64__
#define MACHINE EM_X86_64
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jne 1b; pop %rbp; ret */
static const uint8_t framed[] = {
	0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3
};
/* push %rax; 1: dec %rdi; jne 1b; pop %rax; ret */
static const uint8_t frameless[] = { 0x50, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x58, 0xc3 };
static const uint8_t common[] = { 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0 };
static const uint8_t own[] = { 0x41, 0x0e, 16, 0x46, 0x0e, 8, 0 };
#define LOOP_START 1
#else
#define MACHINE	   EM_AARCH64
/* stp x29,x30,[sp,-16]!; mov x29,sp; 1: subs x0,x0,1; b.ne 1b; ldp x29,x30,[sp],16; ret */
static const uint32_t framed[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				   0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
/* sub sp,sp,16; 1: subs x0,x0,1; b.ne 1b; add sp,sp,16; ret */
static const uint32_t frameless[] = { 0xd10043ff, 0xf1000400, 0x54ffffe1, 0x910043ff, 0xd65f03c0 };
static const uint8_t common[] = { 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0 };
static const uint8_t own[] = { 0x41, 0x0e, 16, 0x43, 0x0e, 0, 0 };
#define LOOP_START 4
#endif

static const char *how;
static char *writable, *code;
static FILE *out;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static uint64_t cpu_ms(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID) / 1000000;
}

static KEPT void run_even(void *function, long ms)
{
	for (uint64_t end = cpu_ms() + ms; cpu_ms() <= end;)
		((void (*)(long))function)(500000);
}

static KEPT void run_odd(void *function, long ms)
{
	for (uint64_t end = cpu_ms() + ms; cpu_ms() <= end;)
		((void (*)(long))function)(500000);
}

static void map_memory(const char *memory)
{
	int fd;

	if (!strcmp(memory, "anon")) {
		code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		writable = code;
		return;
	}
	fd = strcmp(memory, "memfd") ? open(memory, O_RDWR | O_CREAT | O_EXCL, 0600) :
				       memfd_create("code", 0);
	if (fd < 0 || ftruncate(fd, SIZE))
		err(1, "%s", memory);
	writable = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	code = mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	if (!getenv("KEEP_MEMORY"))
		unlink(memory);
}

static void install(const void *bytes, size_t size, size_t at)
{
	memcpy(writable + at, bytes, size);
	__builtin___clear_cache(code + at, code + at + size);
}

static void open_map(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	out = fopen(path, "w");
	if (!out)
		err(1, "%s", path);
}

/* A map that is written anew grows, and what was its end stays the same. */
static void list(const char *name, int turn)
{
	bool anew = IS("rewrite") || IS("exit");
	const char *format = "%lx %zx %-12s\n";

	if (anew || !out)
		open_map();
	fprintf(out, format, (long)code, sizeof(framed), name);
	for (int i = 0; anew && i <= turn; i++)
		fprintf(out, format, (long)code + 64, sizeof(framed), "never_called");
	if (anew)
		fclose(out);
	else if (!IS("buffered"))
		fflush(out);
	if (IS("buffered") && !turn) {
		fputs("1 1 hal", out);
		fflush(out);
		fputs("f\n", out);
	}
}

#define PUT(type, ...)                                  \
	do {                                            \
		const type values[] = { __VA_ARGS__ };  \
		fwrite(values, sizeof(values), 1, out); \
	} while (0)

static void begin_record(uint32_t type, size_t size)
{
	PUT(uint32_t, type, 16 + size);
	PUT(uint64_t, read_clock(CLOCK_MONOTONIC));
}

static void open_dump(void)
{
	char path[32];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	out = fopen(path, "w+");
	if (!out ||
	    mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED)
		err(1, "%s", path);
	setvbuf(out, malloc(1 << 20), _IOFBF, 1 << 20);
	PUT(uint32_t, 0x4a695444, 1, 40, MACHINE, 0, getpid());
	PUT(uint64_t, read_clock(CLOCK_MONOTONIC), 0);
}

/* The loop is on line 100 + turn. */
static void dump(const char *name, int turn, uint64_t at)
{
	begin_record(2, 16 + 2 * 16 + sizeof("loop.src") + sizeof("\xff"));
	PUT(uint64_t, at, 2, at, 1);
	fwrite("loop.src", sizeof("loop.src"), 1, out);
	PUT(uint64_t, at + LOOP_START, 100 + turn);
	fwrite("\xff", sizeof("\xff"), 1, out);

	begin_record(4, 24 + 52);
	PUT(uint64_t, 52, 0, 52);
	PUT(uint32_t, 20, 0);
	PUT(uint8_t, 1, 'z', 'R', 0);
	fwrite(common, sizeof(common), 1, out);
	PUT(uint32_t, 20, 28, -(int)(((sizeof(frameless) + 7) & ~7) + 32), sizeof(frameless));
	PUT(uint8_t, 0);
	fwrite(own, sizeof(own), 1, out);
	PUT(uint32_t, 0);

	begin_record(0, 40 + strlen(name) + 1 + sizeof(frameless));
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, at, at, sizeof(frameless), turn);
	fwrite(name, strlen(name) + 1, 1, out);
	fwrite(frameless, sizeof(frameless), 1, out);

	if (at != (uint64_t)code) {
		begin_record(1, 48);
		PUT(uint32_t, getpid(), getpid());
		PUT(uint64_t, (uint64_t)code, at, (uint64_t)code, sizeof(frameless), turn);
	}
	if (IS("jitdump"))
		fflush(out);
}

int main(int argc, char **argv)
{
	bool dumps;
	char name[32];

	if (argc != 5)
		errx(2, "usage: jit HOW MEMORY TURNS MS");
	how = argv[1];
	dumps = !strncmp(how, "jitdump", 7);
	map_memory(argv[2]);
	if (dumps)
		open_dump();
	install(dumps ? (const void *)frameless : framed,
		dumps ? sizeof(frameless) : sizeof(framed), 0);
	if (IS("never")) {
		out = fopen("address", "w");
		fprintf(out, "%lx\n", (long)code);
		fclose(out);
	}
	for (int turn = 0; turn < atoi(argv[3]); turn++) {
		snprintf(name, sizeof(name), "%s_%d", turn % 2 ? "odd" : "even", turn);
		if (dumps)
			dump(name, turn, (uint64_t)code + turn % 2 * 128);
		else if (!IS("exit") && !IS("never"))
			list(name, turn);
		(turn % 2 ? run_odd : run_even)(code, atol(argv[4]));
	}
	if (IS("exit"))
		list(name, 0);
	return 0;
}
