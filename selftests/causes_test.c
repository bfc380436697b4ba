// SPDX-License-Identifier: GPL-2.0-only
/*
 * Planted waits get their cause, object and culprit. Each plant is a process of two threads: one,
 * which has the plant's name, waits and keeps its own time; the other, "holder", is why.
 */
#include <arpa/inet.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "lib/files.h"
#include "lib/harness.h"

#define ROUNDS 3
#define HOLD   (300 * MS)

struct plant {
	const char *name, *cause;
	const char *(*prepare)(void); /* returns the object, as a regular expression */
	void (*hold)(void);
	void (*wait)(void);
	void (*release)(void);
	const char *culprit;
	unsigned int flags;
};

#define OWNED	    0x1 /* the culprit is known while the wait lasts */
#define SEEN	    0x2 /* the object is known only of a wait that begins during the capture */
#define ALWAYS_ENDS 0x4

struct scene {
	const struct plant *plant;
	struct gate ready, start, held, waiting, done, over;
	int rounds; /* 0 for one wait that never ends */
	int64_t waited, began;
	char object[256];
};

static pthread_mutex_t config_lock, *mutex = &config_lock;
static pthread_rwlock_t table_lock;
static pthread_cond_t work_ready;
static sem_t free_slots;
static bool is_ready;
/* The holder writes to ours, and the waiter reads from theirs. */
static int ours, theirs, poller;
static struct sockaddr_storage address;
static socklen_t address_size;
static pid_t child;

static const char *no_object(void)
{
	return "\\[none]";
}

static const char *plain_mutex(void)
{
	return "config_lock";
}

static const char *mutex_with(int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	set(&attr, value);
	pthread_mutex_init(mutex, &attr);
	return "config_lock";
}

static const char *pi_mutex(void)
{
	return mutex_with(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
}

static const char *robust_mutex(void)
{
	return mutex_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static const char *heap_mutex(void)
{
	mutex = zalloc(sizeof(*mutex));
	return format("%p", mutex);
}

static void lock_mutex(void)
{
	pthread_mutex_lock(mutex);
}

static void unlock_mutex(void)
{
	pthread_mutex_unlock(mutex);
}

static void pass_mutex(void)
{
	lock_mutex();
	unlock_mutex();
}

static const char *rwlock(void)
{
	return "table_lock";
}

static void lock_rwlock(void)
{
	pthread_rwlock_wrlock(&table_lock);
}

static void unlock_rwlock(void)
{
	pthread_rwlock_unlock(&table_lock);
}

static void read_rwlock(void)
{
	pthread_rwlock_rdlock(&table_lock);
	unlock_rwlock();
}

static void write_rwlock(void)
{
	lock_rwlock();
	unlock_rwlock();
}

static const char *lock_file(void)
{
	char *path = format("%s/lock%d", getcwd(NULL, 0), rand());

	ours = MUST(open(path, O_CREAT | O_RDWR, 0600));
	theirs = MUST(open(path, O_RDWR));
	return path;
}

static void take_flock(void)
{
	MUST(flock(ours, LOCK_EX));
}

static void drop_flock(void)
{
	MUST(flock(ours, LOCK_UN));
}

static void pass_flock(void)
{
	MUST(flock(theirs, LOCK_EX));
	MUST(flock(theirs, LOCK_UN));
}

static void set_range(int fd, short type)
{
	MUST(fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = type }));
}

static void take_range(void)
{
	set_range(ours, F_WRLCK);
}

static void drop_range(void)
{
	set_range(ours, F_UNLCK);
}

static void pass_range(void)
{
	set_range(theirs, F_WRLCK);
	set_range(theirs, F_UNLCK);
}

static const char *condition(void)
{
	return "work_ready[^;]*";
}

static void await_condition(void)
{
	lock_mutex();
	while (!is_ready)
		pthread_cond_wait(&work_ready, mutex);
	is_ready = false;
	unlock_mutex();
}

static void signal_condition(void)
{
	lock_mutex();
	is_ready = true;
	unlock_mutex();
	pthread_cond_signal(&work_ready);
}

static const char *semaphore(void)
{
	sem_init(&free_slots, 0, 0);
	return "free_slots";
}

static void await_semaphore(void)
{
	sem_wait(&free_slots);
}

static void post_semaphore(void)
{
	sem_post(&free_slots);
}

static void send_line(void)
{
	MUST(write(ours, "\n", 1));
}

static void receive(void)
{
	char byte;

	MUST(read(theirs, &byte, 1));
}

static const char *a_pipe(void)
{
	struct stat st;
	int fds[2];

	MUST(pipe(fds));
	theirs = fds[0];
	ours = fds[1];
	MUST(fstat(ours, &st));
	return format("pipe:\\[%lu]", st.st_ino);
}

static const char *a_terminal(void)
{
	MUST(openpty(&ours, &theirs, NULL, NULL, NULL));
	return ttyname(theirs);
}

static void listen_at(const void *addr, socklen_t size)
{
	poller = MUST(socket(*(const sa_family_t *)addr, SOCK_STREAM, 0));
	address_size = sizeof(address);
	MUST(bind(poller, addr, size));
	MUST(listen(poller, 8));
	MUST(getsockname(poller, (void *)&address, &address_size));
}

static void dial(void)
{
	theirs = MUST(socket(address.ss_family, SOCK_STREAM, 0));
	MUST(connect(theirs, (void *)&address, address_size));
}

static void answer(void)
{
	ours = MUST(accept(poller, NULL, NULL));
}

static const char *a_listener(void)
{
	struct sockaddr_in in = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };

	listen_at(&in, sizeof(in));
	return format("tcp 127.0.0.1:%d", ntohs(((struct sockaddr_in *)&address)->sin_port));
}

static const char *a_connection(void)
{
	const char *object = a_listener();

	dial();
	answer();
	return object;
}

static const char *a_unix_socket(void)
{
	struct sockaddr_un un = { AF_UNIX };

	snprintf(un.sun_path, sizeof(un.sun_path), "%s/db.sock", getcwd(NULL, 0));
	listen_at(&un, sizeof(un));
	dial();
	answer();
	return format("unix %s", un.sun_path);
}

/* As D-Bus clients are: connect() then gives it an address of its own. */
static const char *a_bound_client(void)
{
	struct sockaddr_un un = { AF_UNIX };

	snprintf(un.sun_path, sizeof(un.sun_path), "%s/bus.sock", getcwd(NULL, 0));
	listen_at(&un, sizeof(un));
	theirs = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	MUST(setsockopt(theirs, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	MUST(connect(theirs, (void *)&address, address_size));
	answer();
	return format("unix %s", un.sun_path);
}

static void poll_one(void)
{
	MUST(poll(&(struct pollfd){ theirs, POLLIN }, 1, -1));
	receive();
}

static const char *an_epoll(void)
{
	a_connection();
	poller = MUST(epoll_create1(0));
	MUST(epoll_ctl(poller, EPOLL_CTL_ADD, theirs, &(struct epoll_event){ EPOLLIN }));
	return no_object();
}

static void await_epoll(void)
{
	MUST(epoll_wait(poller, &(struct epoll_event){}, 1, -1));
	receive();
}

static void await_uring(void)
{
	struct io_uring_params params = {};
	int ring = MUST(syscall(SYS_io_uring_setup, 1, &params)), both = PROT_READ | PROT_WRITE;
	char *queue = mmap(NULL, 4096, both, MAP_SHARED, ring, IORING_OFF_SQ_RING), byte;
	struct io_uring_sqe *sqe = mmap(NULL, 4096, both, MAP_SHARED, ring, IORING_OFF_SQES);

	*sqe = (struct io_uring_sqe){ IORING_OP_RECV, .fd = theirs, .addr = (long)&byte, .len = 1 };
	*(uint32_t *)(queue + params.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
}

static const char *a_uring(void)
{
	a_connection();
	return no_object();
}

/* The child inherits the name "holder". */
static void start_child(void)
{
	child = spawn(load_sleep, NULL);
}

static void await_child(void)
{
	MUST(waitpid(child, NULL, 0));
}

static void kill_child(void)
{
	MUST(kill(child, SIGKILL));
}

static void nap(void)
{
	usleep(HOLD / US);
}

static void nap_in_select(void)
{
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = HOLD / US });
}

static void nothing(void)
{
}

/* clang-format off */
static const struct plant plants[] = {
	{ "mutex", "lock", plain_mutex, lock_mutex, pass_mutex, unlock_mutex, "holder", OWNED },
	{ "pi", "lock", pi_mutex, lock_mutex, pass_mutex, unlock_mutex, "holder", OWNED },
	{ "robust", "lock", robust_mutex, lock_mutex, pass_mutex, unlock_mutex, "holder", OWNED },
	{ "heap", "lock", heap_mutex, lock_mutex, pass_mutex, unlock_mutex, "holder", OWNED },
	{ "reader", "lock", rwlock, lock_rwlock, read_rwlock, unlock_rwlock, "holder", OWNED },
	{ "writer", "lock", rwlock, lock_rwlock, write_rwlock, unlock_rwlock, "holder", OWNED },
	{ "flock", "lock", lock_file, take_flock, pass_flock, drop_flock, "holder" },
	{ "range", "lock", lock_file, take_range, pass_range, drop_range, "holder" },
	{ "condition", "event", condition, nothing, await_condition, signal_condition, "holder" },
	{ "semaphore", "event", semaphore, nothing, await_semaphore, post_semaphore, "holder" },
	{ "epoll", "poll", an_epoll, nothing, await_epoll, send_line, "holder" },
	{ "uring", "poll", a_uring, nothing, await_uring, send_line, "holder" },
	{ "tcp", "socket", a_connection, nothing, receive, send_line, "holder" },
	{ "poll", "poll", a_connection, nothing, poll_one, send_line, "holder", SEEN },
	{ "accept", "socket", a_listener, nothing, answer, dial, "holder" },
	{ "unix", "socket", a_unix_socket, nothing, receive, send_line, "holder" },
	{ "bound", "socket", a_bound_client, nothing, receive, send_line, "holder" },
	{ "pipe", "pipe", a_pipe, nothing, receive, send_line, "holder" },
	{ "terminal", "pipe", a_terminal, nothing, receive, send_line, "kworker[^;]*" },
	{ "child", "child", no_object, start_child, await_child, kill_child, "holder" },
	{ "sleep", "timer", no_object, nothing, nap, nothing, "\\[interrupt]", ALWAYS_ENDS },
	{ "select", "timer", no_object, nothing, nap_in_select, nothing, "\\[interrupt]", ALWAYS_ENDS },
};
/* clang-format on */

#define for_each_scene(scene) for (scene = scenes; scene < scenes + ARRAY_SIZE(plants); scene++)

static struct scene *scenes;

static void waiter(void *arg)
{
	struct scene *scene = arg;

	set_name(scene->plant->name);
	/* So that next to none of its time is spent waiting for a CPU. */
	set_policy(0, SCHED_FIFO);
	for (;;) {
		gate_wait(&scene->held);
		scene->waited -= off_cpu_ns();
		scene->began = now_ns();
		gate_post(&scene->waiting);
		scene->plant->wait();
		scene->waited += off_cpu_ns();
		gate_post(&scene->done);
	}
}

static void holder(void *arg)
{
	struct scene *scene = arg;
	const struct plant *plant = scene->plant;

	set_name("holder");
	srand(plant - plants);
	snprintf(scene->object, sizeof(scene->object), "%s", plant->prepare());
	thread_start(waiter, scene);
	gate_post(&scene->ready);
	gate_wait(&scene->start);
	for (int i = 0;; i++) {
		plant->hold();
		gate_post(&scene->held);
		gate_wait(&scene->waiting);
		if (!scene->rounds)
			break;
		sleep_ns(HOLD);
		plant->release();
		gate_wait(&scene->done);
		if (i + 1 == scene->rounds)
			break;
	}
	gate_post(&scene->over);
	load_sleep(NULL);
}

/* libc does not know the TID of the first thread, which spawn_in() made behind its back. */
static void holder_in_thread(void *scene)
{
	thread_start(holder, scene);
	load_sleep(NULL);
}

/* Locks then hold TIDs that mean other threads outside. */
static void holder_in_namespace(void *scene)
{
	MUST(unshare(CLONE_NEWPID));
	if (!MUST(fork()))
		holder(scene);
	load_sleep(NULL);
}

static const char *set_the_scenes(void (*body)(void *), int rounds)
{
	const char *cgroup = cgroup_new("a");
	struct scene *scene;

	scenes = shared_zalloc(sizeof(*scenes) * ARRAY_SIZE(plants));
	for_each_scene(scene) {
		scene->plant = &plants[scene - scenes];
		scene->rounds = rounds;
		spawn_in(cgroup, body, scene);
	}
	for_each_scene(scene)
		gate_wait(&scene->ready);
	return cgroup;
}

/* Whether the time with the right cause and object, and that culprit, is within 5% of the truth. */
static bool is_explained(const char *folded, const struct scene *scene, const char *culprit,
			 int64_t truth)
{
	const struct plant *plant = scene->plant;
	char *line = format("^%s;\\[%s];%s;%s;", plant->name, plant->cause, scene->object, culprit);

	if (is_near(line, truth, folded_ns(folded, line), truth * 0.05))
		return true;
	note("%s", profctl("report", "f", "--comm", plant->name, "--format", "folded", "--mode",
			   "offcpu", "--by", "cause,object,culprit", "--min-wait", "50ms"));
	return false;
}

CASE(waits_that_end_have_a_cause_an_object_and_a_culprit)
{
	struct command *recorder = record_start("-G", set_the_scenes(holder_in_thread, ROUNDS),
						"-o", "f");
	int64_t by_cause = 0, by_state;
	struct scene *scene;
	const char *folded;
	json_t *report, *cause;
	size_t i;

	for_each_scene(scene)
		gate_post(&scene->start);
	for_each_scene(scene)
		gate_wait(&scene->over);
	record_stop(recorder);

	folded = report_folded("f", "--mode", "offcpu", "--by", "thread,cause,object,culprit");
	for_each_scene(scene)
		EXPECT_TRUE(is_explained(folded, scene, scene->plant->culprit, scene->waited));

	report = report_json("f");
	json_array_foreach(json_object_get(report, "causes"), i, cause)
		by_cause += json_number(cause, "ns");
	by_state = json_thread_sum(report, -1, "wall_ns") -
		   json_thread_sum(report, -1, "running_ns");
	EXPECT_EQ(by_state, by_cause);
	/* io_uring says that it waits for I/O, but an idle socket is none. */
	EXPECT_EQ(0, folded_ns(report_folded("f", "--state", "io", "--by", "thread,cause"),
			       "^uring;\\[poll]"));
}

static void check_endless_waits(struct __test_metadata *_metadata, void (*body)(void *))
{
	const char *cgroup = set_the_scenes(body, 0), *folded;
	struct scene *scene;
	int64_t start, end;

	for_each_scene(scene) {
		if (scene->plant->flags & (SEEN | ALWAYS_ENDS))
			continue;
		gate_post(&scene->start);
		gate_wait(&scene->over);
	}
	profctl("start", "-G", cgroup, "-o", "f");
	start = capture_get("default")->header.start;
	for_each_scene(scene) {
		if (scene->plant->flags & SEEN)
			gate_post(&scene->start);
	}
	sleep_ns(SEC);
	profctl("stop");

	end = start + json_number(report_json("f"), "duration_ns");
	folded = report_folded("f", "--mode", "offcpu", "--by", "thread,cause,object,culprit");
	for_each_scene(scene) {
		const char *culprit = scene->plant->flags & OWNED ? "holder" : "\\[none]";

		if (!(scene->plant->flags & ALWAYS_ENDS))
			EXPECT_TRUE(is_explained(folded, scene, culprit,
						 end - (scene->began > start ? scene->began :
									       start)));
	}
}

CASE(so_have_waits_that_never_end)
{
	check_endless_waits(_metadata, holder_in_thread);
}

CASE(and_those_in_a_pid_namespace)
{
	check_endless_waits(_metadata, holder_in_namespace);
}

CASES_MAIN_WITHOUT_DEBUG_FILES
