// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: service FAULT
 *
 * A small service with a planted fault, for incidents_test.sh: a dispatcher hands requests to four
 * workers, beside 28 idle threads and a ticker. It creates ./ready once it is serving.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

#define WORKERS	     4
#define IDLE_THREADS 28
#define BACKEND_PORT 19101

static pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t debit_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t credit_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_locked;
static sem_t requests, no_work, connections;
static sigset_t reload_signal;
static int log_pipe[2];

static void nap(int ms)
{
	usleep(ms * 1000);
}

static inline __attribute__((always_inline)) void compute(long rounds)
{
	while (rounds--)
		asm volatile("");
}

static void start(const char *name, void *(*run)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, arg))
		errx(1, "no thread for %s", name);
	pthread_setname_np(thread, name);
}

static KEEP void render(void)
{
	compute(20000);
}

static KEEP void lookup_config(void)
{
	pthread_mutex_lock(&config_lock);
	pthread_mutex_unlock(&config_lock);
}

static KEEP void resolve_dns(void)
{
	nap(600);
}

static KEEP void *reloader(void *unused)
{
	int signal;

	while (!sigwait(&reload_signal, &signal)) {
		pthread_mutex_lock(&config_lock);
		resolve_dns();
		pthread_mutex_unlock(&config_lock);
	}
	return NULL;
}

static KEEP void *transfer(void *reverse)
{
	pthread_mutex_lock(reverse ? &credit_lock : &debit_lock);
	pthread_barrier_wait(&both_locked);
	pthread_mutex_lock(reverse ? &debit_lock : &credit_lock);
	return NULL;
}

static void start_transfers(void)
{
	pthread_barrier_init(&both_locked, NULL, 2);
	start("payer", transfer, NULL);
	start("payee", transfer, &both_locked);
}

static KEEP void write_audit_trail(void)
{
	nap(30);
}

static KEEP void update_config(void)
{
	pthread_mutex_lock(&config_lock);
	write_audit_trail();
	pthread_mutex_unlock(&config_lock);
}

static KEEP void read_ledger(void)
{
	int fd = open("ledger", O_RDONLY | O_CREAT, 0600);

	flock(fd, LOCK_SH);
	close(fd);
}

static KEEP void back_up_ledger(void)
{
	int fd = open("ledger", O_RDONLY | O_CREAT, 0600);

	flock(fd, LOCK_EX);
	nap(200);
	close(fd);
	nap(30);
}

static KEEP void run_query(void)
{
	nap(30);
}

static KEEP void borrow_connection(void)
{
	sem_wait(&connections);
}

static KEEP void use_database(void)
{
	borrow_connection();
	run_query();
	sem_post(&connections);
}

static int backend_socket(int (*attach)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_in address = { AF_INET, htons(BACKEND_PORT), { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (attach(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "port %d", BACKEND_PORT);
	return fd;
}

static KEEP void fetch_price(void)
{
	int fd = backend_socket((void *)connect);

	recv(fd, &(char){ 0 }, 1, 0);
	close(fd);
}

static KEEP void quote_price(void)
{
	static int listener;
	int fd;

	if (!listener) {
		listener = backend_socket((void *)bind);
		listen(listener, WORKERS);
		close(creat("ready", 0600));
	}
	fd = accept(listener, NULL, NULL);
	nap(50);
	close(fd);
}

static KEEP void write_log(void)
{
	static const char lines[16384];

	if (write(log_pipe[1], lines, sizeof(lines)) < 0)
		err(1, "write");
}

static KEEP void *ship_logs(void *unused)
{
	char lines[4096];

	while (read(log_pipe[0], lines, sizeof(lines)) > 0)
		nap(20);
	return NULL;
}

static void start_shipper(void)
{
	if (pipe(log_pipe))
		err(1, "pipe");
	start("shipper", ship_logs, NULL);
}

static KEEP void grow_cache(void)
{
	char *entry = mmap(NULL, 65536, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memset(entry, 1, 65536);
}

static KEEP void pause_between_tries(void)
{
	nap(25);
}

static KEEP void match_rules(void)
{
	compute(100000000);
}

static const struct fault {
	const char *name;
	void (*on_request)(void);
	void (*at_start)(void);
	void (*instead)(void); /* another program, which repeats this and serves nothing */
} faults[] = {
	{ "none" },
	{ "deadlock", .at_start = start_transfers },
	{ "lock", update_config },
	{ "ledger", read_ledger },
	{ "backup", .instead = back_up_ledger },
	{ "pool", use_database },
	{ "peer", fetch_price },
	{ "backend", .instead = quote_price },
	{ "pipe", write_log, start_shipper },
	{ "leak", grow_cache },
	{ "sleep", pause_between_tries },
	{ "hot", match_rules },
}, *fault = faults;

static KEEP void respond(void)
{
	lookup_config();
	if (fault->on_request)
		fault->on_request();
	render();
}

static KEEP void *worker(void *unused)
{
	for (;;) {
		sem_wait(&requests);
		respond();
	}
	return NULL;
}

static KEEP void *spare(void *unused)
{
	sem_wait(&no_work);
	return NULL;
}

static KEEP void *ticker(void *unused)
{
	for (;;)
		nap(300);
	return NULL;
}

int main(int argc, char **argv)
{
	while (argc != 2 || strcmp(argv[1], fault->name))
		if (++fault == faults + sizeof(faults) / sizeof(*faults))
			errx(2, "usage: service FAULT");
	while (fault->instead) {
		prctl(PR_SET_NAME, fault->name);
		fault->instead();
	}

	sigaddset(&reload_signal, SIGHUP);
	sigprocmask(SIG_BLOCK, &reload_signal, NULL);
	sem_init(&requests, 0, 0);
	sem_init(&no_work, 0, 0);
	sem_init(&connections, 0, 1);
	if (fault->at_start)
		fault->at_start();
	for (int i = 0; i < IDLE_THREADS; i++)
		start("spare", spare, NULL);
	for (int i = 0; i < WORKERS; i++)
		start("worker", worker, NULL);
	start("metrics", ticker, NULL);
	start("reloader", reloader, NULL);

	close(creat("ready", 0600));
	for (;;) {
		nap(20);
		sem_post(&requests);
	}
}
