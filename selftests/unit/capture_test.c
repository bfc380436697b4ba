// SPDX-License-Identifier: GPL-2.0-only
/* Target resolution, throttled time and the reader's threads, on made-up cgroup and sysfs trees. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/copiers.h"
#include "recorder/queue.h"
#include "capture/targets.h"
#include "cgroup/throttle.h"
#include "profile/profile.h"

#include <cmocka.h>

/* With one digit more on either side, a container's ID. */
#define MIDDLE "00112233445566778899aabbccddeeff00112233445566778899aabbccddee"

static char *root;

/* Makes the directories, and unless text is NULL the last name as a file. */
static void make(const char *path, const char *text)
{
	char *copy = xstrdup(path);
	FILE *file;

	for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(copy, 0700);
	}
	free(copy);
	if (!text) {
		assert_int_equal(mkdir(path, 0700), 0);
		return;
	}
	file = fopen(path, "w");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static uint64_t id_of(const char *path)
{
	struct stat st;

	assert_int_equal(stat(path, &st), 0);
	return st.st_ino;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static int remove_tree(const char *path)
{
	return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int enter_tree(void **state)
{
	char name[] = "/tmp/kprof-tree-XXXXXX";

	root = realpath(mkdtemp(name), NULL);
	return chdir(root);
}

static int leave_tree(void **state)
{
	int ret = remove_tree(root);

	free(root);
	return ret;
}

/* The cgroups that an option stands for, each followed by a blank; or "error". */
static const char *resolve(const char *option, const char *arg)
{
	struct cgroup_tree tree = { .mount = root };
	struct targets targets = { .kubelet.root = root };
	const struct option_group groups[] = { { target_options, .to = &targets }, { 0 } };
	char *argv[4] = { "record", (char *)option, (char *)arg };
	static char found[1024];
	char *end = found;

	assert_int_equal(options_parse(3, argv, NULL, groups), 3);
	if (targets_resolve(&targets, &tree))
		strcpy(found, "error");
	else
		for (size_t i = 0; i < targets.list.n; i++) {
			const struct kprof_target *target = &targets.list.v[i];

			/* The others take it from readdir(), which overlayfs numbers otherwise. */
			if (!strcmp(option, "--cgroup"))
				assert_int_equal(target->id,
						 id_of(target->path[1] ? target->path + 1 : "."));
			end += sprintf(end, "%s ", target->path);
		}
	targets_free(&targets);
	cgroup_tree_free(&tree);
	return found;
}

static void a_path_in_any_spelling(void **state)
{
	char *absolute = xasprintf("%s/web/api/", root);
	const char *const spellings[] = { "/web/api",	 "web/api",   "web//api/", " /web/api\r\n",
					  "0::/web/api", "./web/api", absolute,	   absolute + 1 };

	make("web/api", NULL);
	make("a,b", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_string_equal(resolve("--cgroup", spellings[i]), "/web/api ");
	assert_string_equal(resolve("--cgroup", "web, /web/api"), "/web /web/api ");
	assert_string_equal(resolve("--cgroup", "a,b"), "/a,b ");
	assert_string_equal(resolve("--cgroup", "/"), "/ ");
	assert_string_equal(resolve("--cgroup", root), "/ ");
	free(absolute);
}

static void a_mistake_never_widens(void **state)
{
	static const char *const mistakes[] = { "/wbe", "web,wbe",	"web/..", "..",
						"/tmp", "web/cpu.stat", "./..",	  "web/api/.." };

	make("web/cpu.stat", "");
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
		assert_string_equal(resolve("--cgroup", mistakes[i]), "error");
}

static void units(void **state)
{
	make("system.slice/nginx.service", NULL);
	make("system.slice/nginx-debug.service", NULL);
	make("system.slice/_cpu.service", NULL);
	make("machine.slice/box.scope/system.slice/nginx.service", NULL);
	make("user.slice/one/dbus.service", NULL);
	make("user.slice/two/dbus.service", NULL);

	assert_string_equal(resolve("--unit", "nginx"), "/system.slice/nginx.service ");
	assert_string_equal(resolve("--unit", "nginx.service"), "/system.slice/nginx.service ");
	assert_string_equal(resolve("--unit", "cpu"), "/system.slice/_cpu.service ");
	assert_string_equal(resolve("--unit", "box.scope"), "/machine.slice/box.scope ");
	assert_string_equal(resolve("--unit", "ngin"), "error");
	assert_string_equal(resolve("--unit", "one"), "error");
	assert_string_equal(resolve("--unit", "dbus"), "error");
}

static void containers(void **state)
{
	make("docker/a" MIDDLE "1", NULL);
	make("docker/a" MIDDLE "2", NULL);
	make("machine.slice/libpod-conmon-b" MIDDLE "1.scope", NULL);
	make("machine.slice/libpod-b" MIDDLE "1.scope/container", NULL);
	make("kubepods/pod/cri-containerd-c" MIDDLE "1.scope", NULL);

	assert_string_equal(resolve("--container", "a" MIDDLE "2"), "/docker/a" MIDDLE "2 ");
	assert_string_equal(resolve("--container", "B00112233445"),
			    "/machine.slice/libpod-b" MIDDLE "1.scope ");
	assert_string_equal(resolve("--container", "containerd://c0011"),
			    "/kubepods/pod/cri-containerd-c" MIDDLE "1.scope ");
	assert_string_equal(resolve("--container", "a0011"), "error");
	assert_string_equal(resolve("--container", "0011"), "error");
	assert_string_equal(resolve("--container", "docker://"), "error");
}

#define UID(digit) digit "1111111-2222-3333-4444-555555555555"
#define WEB	   "/kubepods/burstable/pod" UID("a")
#define DB	   "/kubepods.slice/kubepods-podb1111111_2222_3333_4444_555555555555.slice"

/* What a wrong --pod prints, which must be one line. */
static const char *complaint(const char *pod)
{
	static char text[1024];
	FILE *log = tmpfile();
	int saved = dup(STDERR_FILENO);
	const char *found;

	dup2(fileno(log), STDERR_FILENO);
	found = resolve("--pod", pod);
	dup2(saved, STDERR_FILENO);
	close(saved);
	rewind(log);
	assert_string_equal(found, "error");
	assert_non_null(fgets(text, sizeof(text), log));
	assert_int_equal(fgetc(log), EOF);
	fclose(log);
	return text;
}

static void pod_names(void **state)
{
	make("." WEB "/a" MIDDLE "1", NULL);
	make("." DB, NULL);
	make("kubepods/pod" UID("c"), NULL);
	assert_string_equal(resolve("--pod", UID("a")), WEB " ");
	assert_non_null(strstr(complaint("web-7d4b9-x2x"), "mount that directory"));

	make("var/log/pods/shop_web-7d4b9-x2x_" UID("a"), NULL);
	make("var/log/pods/shop_db-0_" UID("b"), NULL);
	make("var/log/pods/test_db-0_" UID("c"), NULL);
	make("var/log/pods/shop_ended_" UID("d"), NULL);
	assert_string_equal(resolve("--pod", "web-7d4b9-x2x"), WEB " ");
	assert_string_equal(resolve("--pod", "pod/web-7d4b9-x2x, shop/db-0"), WEB " " DB " ");
	assert_non_null(strstr(complaint("web"), "did you mean shop/web-7d4b9-x2x?"));
	assert_non_null(strstr(complaint("test/web-7d4b9-x2x"),
			       "did you mean shop/web-7d4b9-x2x?"));
	assert_non_null(strstr(complaint("db-0"), "test/db-0"));
	assert_non_null(strstr(complaint("ended"), "kubectl get pods"));

	make("var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\npodLogsDir: \"/logs\"\n");
	make("logs/shop_moved_" UID("a"), NULL);
	assert_string_equal(resolve("--pod", "moved"), WEB " ");
}

static void set_throttled(const char *cgroup, unsigned int ms)
{
	char path[64], text[128];

	sprintf(path, "%s/cpu.stat", cgroup);
	sprintf(text, "usage_usec 1\nnr_periods %u\nnr_throttled %u\nthrottled_usec %u\n", ms, ms,
		1000 * ms);
	make(path, text);
}

static int add_gain(void *text, const char *path, const struct throttle_figures *gain)
{
	assert_int_equal(gain->ns, gain->times * NSEC_PER_MSEC);
	sprintf(strchr(text, '\0'), "%s=%d ", path, (int)gain->times);
	for (int i = 0; i < KPROF_NR_COUNTERS; i++)
		if (gain->counters[i])
			sprintf(strchr(text, '\0'), "%s=%d ", profile_counter_name(i),
				(int)gain->counters[i]);
	return 0;
}

static const char *gains(struct throttle *throttle)
{
	static char text[256];

	*text = '\0';
	assert_int_equal(throttle_collect(throttle, add_gain, text), 0);
	return text;
}

static void throttled_time_is_told_once(void **state)
{
	struct throttle *throttle = throttle_new(root);

	set_throttled("pod", 100);
	set_throttled("pod/app", 200);
	set_throttled("other", 300);
	throttle_begin(throttle);
	set_throttled("pod", 110);
	set_throttled("pod/app", 220);
	set_throttled("other", 330);
	throttle_watch(throttle, "/pod/app", id_of("pod/app"));
	assert_string_equal(gains(throttle), "/pod=10 /pod/app=20 ");
	assert_string_equal(gains(throttle), "");

	/* One that joins late, and one that goes. */
	throttle_watch(throttle, "/other", id_of("other"));
	set_throttled("other", 333);
	set_throttled("pod/app", 225);
	throttle_poll(throttle);
	remove_tree("pod/app");
	assert_string_equal(gains(throttle), "/other=3 /pod/app=5 ");

	set_throttled("pod", 117);
	throttle_end(throttle);
	set_throttled("pod", 999);
	assert_string_equal(gains(throttle), "/pod=7 ");
	throttle_free(throttle);
}

static void counters_stand_beside_throttled_time(void **state)
{
	struct throttle *throttle = throttle_new(root);

	make("db/cpu.stat", "usage_usec 1\n");
	make("db/memory.events", "low 9\nhigh 10\nmax 0\noom 1\noom_kill 1\noom_group_kill 0\n");
	make("db/memory.stat", "anon 4096\nworkingset_refault_anon 5\nworkingset_refault_file 7\n");
	make("db/io.pressure", "some avg10=0.00 total=100\nfull avg10=0.00 total=50\n");
	throttle_begin(throttle);
	throttle_watch(throttle, "/db", id_of("db"));
	make("db/memory.events", "low 99\nhigh 14\nmax 2\noom 1\noom_kill 2\noom_group_kill 8\n");
	make("db/memory.stat", "anon 0\nworkingset_refault_anon 6\nworkingset_refault_file 27\n");
	assert_string_equal(gains(throttle),
			    "/db=0 memory_high=4 memory_max=2 oom_kill=1 refaults=21 ");

	/* A stall in which nothing ran is in the final reading. */
	make("db/io.pressure", "some avg10=1.50 total=130\nfull avg10=0.70 total=60\n");
	throttle_end(throttle);
	assert_string_equal(gains(throttle), "/db=0 io_some_ns=30000 io_full_ns=10000 ");
	throttle_free(throttle);
}

static void a_baseline_serves_only_its_own_capture(void **state)
{
	struct throttle *starter = throttle_new(root), *reader = throttle_new(root);

	set_throttled("web", 100);
	throttle_save(starter, "saved", 7);
	set_throttled("web", 140);
	assert_false(throttle_load_begin(reader, "saved", 8, 0));
	assert_false(throttle_load_begin(reader, "saved", 7, now_ns()));
	assert_true(throttle_load_begin(reader, "saved", 7, 0));
	throttle_watch(reader, "/web", id_of("web"));
	assert_string_equal(gains(reader), "/web=40 ");
	throttle_free(starter);
	throttle_free(reader);
}

/* A digit for each CPU: its thread. */
static const char *plan_for(const char *spec)
{
	struct copier_plan plan;
	static char text[16];

	if (copier_plan_init(&plan, spec, root))
		return "error";
	for (size_t cpu = 0; cpu < plan.thread_of_cpu.n; cpu++)
		sprintf(text + cpu, "%u", plan.thread_of_cpu.v[cpu]);
	array_free(&plan.thread_of_cpu);
	return text;
}

static void threads_follow_the_topology(void **state)
{
	char path[64], text[16];

	make("cpu/present", "0-7\n");
	for (int cpu = 0; cpu < 8; cpu++) {
		sprintf(path, "cpu/cpu%d/topology/thread_siblings_list", cpu);
		sprintf(text, "%d,%d\n", cpu % 4, cpu % 4 + 4);
		make(path, text);
		sprintf(path, "cpu/cpu%d/topology/physical_package_id", cpu);
		make(path, cpu % 4 < 2 ? "0\n" : "1\n");
		sprintf(path, "cpu/cpu%d/node%d", cpu, cpu % 2);
		make(path, NULL);
	}
	assert_string_equal(plan_for("cpu"), "01234567");
	assert_string_equal(plan_for("core"), "01230123");
	assert_string_equal(plan_for("package"), "00110011");
	assert_string_equal(plan_for("numa"), "01010101");
	assert_string_equal(plan_for("2"), "00001111");
	assert_string_equal(plan_for("99"), "01234567");
	assert_string_equal(plan_for("0"), "error");
}

/* Each record holds its CPU in flags and its number on that CPU in type. */
static size_t fill_ring(char *ring, size_t room, int cpu)
{
	unsigned int seed = cpu, number = 0;
	size_t used = 0;

	while (room - used >= KPROF_MAX_RECORD) {
		__u32 size = number % 64 ? 8 + 8 * (rand_r(&seed) % 512) : KPROF_MAX_RECORD;

		*(struct kprof_record *)(ring + used) = (struct kprof_record){ number++, cpu,
									       size };
		used += size;
	}
	return used;
}

static void copiers_move_each_record_once_and_in_order(void **state)
{
	char *rings = xcalloc(4, CHUNK_SIZE), *buffer = xmalloc(KPROF_MAX_RECORD);
	struct kprof_span spans[4];
	size_t next[4] = { 0 }, left = 0, size;
	struct copier_plan plan;
	struct copiers *copiers;

	make("cpu/present", "0-3\n");
	assert_int_equal(copier_plan_init(&plan, "3", root), 0);
	copiers = copiers_new(&plan);
	for (int cpu = 0; cpu < 4; cpu++) {
		char *ring = rings + cpu * CHUNK_SIZE;

		spans[cpu] = (struct kprof_span){ ring, fill_ring(ring, CHUNK_SIZE, cpu), cpu };
		left += spans[cpu].size;
	}
	while ((size = copiers_copy(copiers, spans, 4, buffer, KPROF_MAX_RECORD))) {
		const struct kprof_record *rec;

		for (size_t at = 0; at < size; at += rec->size) {
			rec = (void *)(buffer + at);
			assert_in_range(rec->size, 8, size - at);
			assert_int_equal(rec->type, next[rec->flags]++);
		}
		left -= size;
	}
	assert_int_equal(left, 0);
	copiers_free(copiers);
	array_free(&plan.thread_of_cpu);
	free(rings);
	free(buffer);
}

static void *produce(void *queue)
{
	for (size_t i = 1; i <= 10 * QUEUE_LENGTH; i++) {
		struct chunk *chunk = queue_borrow(queue);

		chunk->used = i;
		queue_push(queue, chunk);
	}
	queue_close(queue);
	return NULL;
}

static void the_queue_is_bounded_and_drops_nothing(void **state)
{
	struct chunk *chunk;
	struct queue queue;
	pthread_t producer;
	size_t count = 0;

	queue_init(&queue);
	producer = thread_spawn(produce, &queue);
	while (queue_pop(&queue, now_ns() + 60 * NSEC_PER_SEC, &chunk)) {
		usleep(500);
		assert_in_range(__atomic_load_n(&queue.length, __ATOMIC_RELAXED), 0, QUEUE_LENGTH);
		assert_int_equal(chunk->used, ++count);
		queue_give_back(&queue, chunk);
	}
	assert_int_equal(count, 10 * QUEUE_LENGTH);
	pthread_join(producer, NULL);
	queue_destroy(&queue);
}

#define WITH_TREE(test) cmocka_unit_test_setup_teardown(test, enter_tree, leave_tree)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TREE(a_path_in_any_spelling),
		WITH_TREE(a_mistake_never_widens),
		WITH_TREE(units),
		WITH_TREE(containers),
		WITH_TREE(pod_names),
		WITH_TREE(throttled_time_is_told_once),
		WITH_TREE(counters_stand_beside_throttled_time),
		WITH_TREE(a_baseline_serves_only_its_own_capture),
		WITH_TREE(threads_follow_the_topology),
		WITH_TREE(copiers_move_each_record_once_and_in_order),
		cmocka_unit_test(the_queue_is_bounded_and_drops_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
