// SPDX-License-Identifier: GPL-2.0-only
#include <semaphore.h>
#include <stdarg.h>

#include "capture/restarts.h"
#include "cgroup/cpu_stat.h"
#include "util/intern.h"
#include "util/log.h"
#include "util/text.h"
#include "util/thread.h"

#define LOOK_NS NSEC_PER_SEC
/* The kubelet's names are read this often, and a new one's cgroup is sought as often for a while. */
#define ASK_NS	(100 * NSEC_PER_MSEC)
#define SEEK_NS (3 * NSEC_PER_SEC)

struct watched {
	char *path;
	uint64_t id; /* of the cgroup that is there, or 0 */
	struct cgroup_labels labels;
	struct kube_name name; /* the pod is empty until it is known */
	bool replaced;
};

struct restarts {
	const char *mount;
	struct kprof_control *control;
	char *capture;
	restart_listener listener;
	void *ctx;

	ARRAY(struct watched) watched;
	bool has_pods;
	struct kubelet kubelet;
	struct interner settled; /* IDs that were there at first, were followed, or were told of */

	pthread_t thread;
	sem_t stop;
};

__printf(3, 4) static void tell(struct restarts *r, bool is_gap, const char *format, ...)
{
	char text[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	r->listener(r->ctx, is_gap, text);
}

/* The caller frees it. */
static char *describe(const struct watched *w)
{
	if (*w->name.container)
		return xasprintf("container %s of pod %s/%s", w->name.container, w->name.namespace,
				 w->name.pod);
	if (*w->name.pod)
		return xasprintf("pod %s/%s", w->name.namespace, w->name.pod);
	if (*w->labels.container)
		return xasprintf("container %.12s", w->labels.container);
	return xstrdup(basename(w->path));
}

static struct watched *watch(struct restarts *r, const char *path, uint64_t id)
{
	struct watched *w = array_push(&r->watched);
	struct cgroup_labels own;

	*w = (struct watched){ .path = xstrdup(path), .id = id };
	cgroup_labels(path, &w->labels);
	/* A unit inside a container is neither that container nor its pod. */
	cgroup_labels(basename(path), &own);
	if (!*own.container && !*own.pod)
		w->labels = own;
	r->has_pods |= *w->labels.pod;
	return w;
}

/* A container goes by its own name only: a sandbox, which has none, is not its pod. */
static const struct kube_name *name_of(struct restarts *r, const struct cgroup_labels *labels)
{
	const struct kube_name *name = kubelet_find(&r->kubelet, labels);

	return name && !*name->container == !*labels->container ? name : NULL;
}

static bool same_pod(const struct kube_name *a, const struct kube_name *b)
{
	return !strcmp(a->pod, b->pod) && !strcmp(a->namespace, b->namespace);
}

/* The target that has these names and has not been replaced, or NULL. */
static struct watched *holder_of(struct restarts *r, const struct kube_name *name)
{
	for (size_t i = 0; i < r->watched.n; i++) {
		struct watched *w = &r->watched.v[i];

		if (!w->replaced && same_pod(&w->name, name) &&
		    !strcmp(w->name.container, name->container))
			return w;
	}
	return NULL;
}

/* Returns whether it was not settled before. */
static bool settle(struct restarts *r, const struct kube_name *name)
{
	uint32_t next = intern_count(&r->settled);

	return intern(&r->settled, name->id) == next;
}

static void learn_names(struct restarts *r)
{
	for (size_t i = 0; i < r->watched.n; i++) {
		struct watched *w = &r->watched.v[i];
		const struct kube_name *name = *w->name.pod ? NULL : name_of(r, &w->labels);

		if (!name)
			continue;
		w->name = *name;
		for (size_t k = 0; k < r->kubelet.names.n; k++)
			if (holder_of(r, &r->kubelet.names.v[k]) == w)
				settle(r, &r->kubelet.names.v[k]);
	}
}

static int change_target(struct restarts *r, const char *path, bool add, struct kprof_error *err)
{
	const struct kprof_target target = { .kind = KPROF_TARGET_CGROUP_AT, .path = path };

	return (add ? kprof_add_targets : kprof_remove_targets)(r->control, r->capture, &target, 1,
								err);
}

static void strike_if_same(void *path, const struct kprof_target *target)
{
	const char **wanted = path;

	if (*wanted && target->kind == KPROF_TARGET_CGROUP_AT && !strcmp(*wanted, target->path))
		*wanted = NULL;
}

/* "profctl target remove" may have taken it away. */
static bool is_still_target(struct restarts *r, const char *path)
{
	struct kprof_error err;

	kprof_get_targets(r->control, r->capture, strike_if_same, (void *)&path, &err);
	return !path;
}

static void replace(struct restarts *r, struct watched *old, const char *path, uint64_t id,
		    const struct kube_name *name)
{
	char *what = describe(old);
	bool is_new = settle(r, name);
	struct kprof_error err;
	struct cpu_stat stat;

	if (!is_still_target(r, old->path)) {
		old->replaced = true;
	} else if (change_target(r, path, true, &err)) {
		if (is_new)
			tell(r, true, "%s has restarted, and cannot be followed: %s", what,
			     err.text);
	} else {
		old->replaced = true;
		watch(r, path, id)->name = *name;
		if (cpu_stat_read(r->mount, path, &stat))
			tell(r, true, "%s has restarted and ended, too soon to be followed", what);
		else if (stat.usage_ns)
			tell(r, true,
			     "%s has restarted, and is followed again; its start is missing, with up to %s of CPU time",
			     what, TEXT_TIME(stat.usage_ns));
		else
			tell(r, false, "%s has restarted, and is followed from its start", what);
	}
	free(what);
}

static bool visit(void *ctx, const char *path, uint64_t id)
{
	struct restarts *r = ctx;
	const struct kube_name *name;
	struct cgroup_labels labels;
	bool holds_target = false;
	struct watched *old;

	cgroup_labels(basename(path), &labels);
	if (!*labels.pod && !*labels.container)
		return true;
	name = name_of(r, &labels);
	for (size_t i = 0; i < r->watched.n; i++) {
		if (!strcmp(r->watched.v[i].path, path))
			return true;
		holds_target |= !name || same_pod(&r->watched.v[i].name, name);
	}
	old = name ? holder_of(r, name) : NULL;
	if (old)
		replace(r, old, path, id, name);
	return !old && holds_target;
}

/* Returns whether a target has a namesake that is new, and whose cgroup may yet be found. */
static bool check_newcomers(struct restarts *r)
{
	bool seeking = false;

	for (size_t i = 0; i < r->kubelet.names.n; i++) {
		const struct kube_name *name = &r->kubelet.names.v[i];
		const struct watched *w = holder_of(r, name);
		char *what;

		if (!w || !strcmp(w->name.id, name->id))
			continue;
		if (now_ns() < name->first_seen + SEEK_NS) {
			seeking = true;
		} else if (settle(r, name)) {
			what = describe(w);
			tell(r, true, "%s has restarted and ended, too soon to be followed", what);
			free(what);
		}
	}
	return seeking;
}

static void check_presence(struct restarts *r, struct watched *w)
{
	uint64_t id = cgroup_id_at(r->mount, w->path);
	char *what;

	if (id != w->id && !w->replaced) {
		what = describe(w);
		if (id)
			tell(r, false, "%s has restarted, and is followed from its start", what);
		else
			tell(r, false, "%s has stopped; it is followed if it starts again%s", what,
			     *w->labels.container && !*w->name.pod ? " with the same ID" : "");
		free(what);
	}
	w->id = id;
}

static void check_all_presence(struct restarts *r)
{
	struct kprof_error err;

	for (size_t i = r->watched.n; i--;) {
		struct watched *w = &r->watched.v[i];

		check_presence(r, w);
		if (w->id || !w->replaced)
			continue;
		change_target(r, w->path, false, &err);
		free(w->path);
		*w = r->watched.v[--r->watched.n];
	}
}

static void *run(void *arg)
{
	struct restarts *r = arg;
	struct timespec until;
	uint64_t look_due = 0;
	bool told = false;

	do {
		bool is_due = now_ns() >= look_due;

		if (r->has_pods) {
			if (!kubelet_update(&r->kubelet, true) && is_due && !told) {
				tell(r, true,
				     KUBELET_PODS
				     " does not answer: until it does, a pod or container that restarts is not followed");
				told = true;
			}
			learn_names(r);
			if (check_newcomers(r) || is_due)
				cgroup_walk(r->mount, visit, r);
		}
		if (is_due) {
			check_all_presence(r);
			look_due = now_ns() + LOOK_NS;
		}
		until = timespec_of(now_ns() + (r->has_pods ? ASK_NS : LOOK_NS));
	} while (sem_clockwait(&r->stop, CLOCK_MONOTONIC, &until));
	return NULL;
}

int restarts_watch(struct restarts **restarts, const struct targets *targets, const char *capture,
		   restart_listener listener, void *ctx)
{
	struct restarts *r = xcalloc(1, sizeof(*r));
	struct kprof_error err;
	int ret = 0;

	*r = (struct restarts){ .listener = listener, .ctx = ctx };
	for (size_t i = 0; i < targets->list.n; i++)
		if (targets->list.v[i].kind == KPROF_TARGET_CGROUP_AT)
			watch(r, targets->list.v[i].path, targets->list.v[i].id);
	if (r->watched.n) {
		r->control = kprof_control_open(&err);
		ret = r->control ? 0 : log_error("%s", err.text);
	}
	*restarts = r->control ? r : NULL;
	if (!r->control) {
		restarts_free(r);
		return ret;
	}
	r->mount = cgroup_mount();
	r->capture = xstrdup(capture);
	sem_init(&r->stop, 0, 0);
	r->thread = thread_spawn(run, r);
	return 0;
}

void restarts_free(struct restarts *r)
{
	if (!r)
		return;
	if (r->control) {
		sem_post(&r->stop);
		pthread_join(r->thread, NULL);
		sem_destroy(&r->stop);
		kprof_control_close(r->control);
	}
	for (size_t i = 0; i < r->watched.n; i++)
		free(r->watched.v[i].path);
	array_free(&r->watched);
	kubelet_free(&r->kubelet);
	intern_free(&r->settled);
	free(r->capture);
	free(r);
}

void restarts_note_unwatched(const struct targets *targets)
{
	struct cgroup_labels labels = { 0 };

	for (size_t i = 0; !*labels.pod && i < targets->list.n; i++)
		if (targets->list.v[i].kind == KPROF_TARGET_CGROUP_AT)
			cgroup_labels(targets->list.v[i].path, &labels);
	if (*labels.pod)
		log_info(
			"note: a pod or container that Kubernetes replaces is followed only if it was given to 'record', 'top' or 'start -o'");
}
