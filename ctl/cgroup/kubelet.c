// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kubelet makes these, and no name in them can hold a "_":
 *
 *	/var/log/pods/NAMESPACE_POD_UID/			before the pod's first container
 *	/var/log/containers/POD_NAMESPACE_CONTAINER-ID.log	once that container has started
 *
 * A static pod's UID is the same hash here and in its cgroup, though the API server shows another.
 */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cgroup/kubelet.h"
#include "symbols/helper.h"
#include "util/intern.h"

#define CONFIG	      "/var/lib/kubelet/config.yaml"
#define HEX	      "0123456789abcdef"
#define MIN_ID_LENGTH 12
#define MAX_NAMES     20000
/* A pod's last records are read after its logs have gone. */
#define KEEP_NS (300 * NSEC_PER_SEC)
/* File times are coarse, so a directory that changed this lately may change again unseen. */
#define SETTLED_SECONDS 2
/* After a wait of SLOW_NS or more, there is none for WAIT_RATIO times as long. */
#define SLOW_NS	   (100 * NSEC_PER_MSEC)
#define WAIT_RATIO 10

/* The reply is empty if the stamp still holds. Otherwise it is a new one, and then the names. */
struct listing_request {
	uint64_t stamp;
	char root[PATH_MAX];
};

static void add_name(struct helper_call *call, const struct kube_name *name)
{
	if (call->reply.n < MAX_NAMES * sizeof(*name))
		array_append(&call->reply, (const uint8_t *)name, sizeof(*name));
}

static void add_pod(struct helper_call *call, const char *entry)
{
	struct kube_name name = { 0 };
	int end = 0;

	sscanf(entry, "%63[^_]_%253[^_]_%36[-" HEX "]%n", name.namespace, name.pod, name.id, &end);
	if (end && !entry[end])
		add_name(call, &name);
}

/* The entry is cut to 255 bytes, so a long one has only the start of the ID, or none. */
static void add_container(struct helper_call *call, const char *entry)
{
	const char *dash = strrchr(entry, '-');
	struct kube_name name = { 0 };
	int at = 0, end = 0;

	sscanf(entry, "%253[^_]_%63[^_]_%n", name.pod, name.namespace, &at);
	if (!at || !dash || dash <= entry + at || dash - entry - at >= (int)sizeof(name.container))
		return;
	memcpy(name.container, entry + at, dash - entry - at);
	sscanf(dash, "-%64[" HEX "].log%n", name.id, &end);
	if (end && !dash[end] && strlen(name.id) >= MIN_ID_LENGTH)
		add_name(call, &name);
}

static void list(struct helper_call *call, const char *path,
		 void (*add)(struct helper_call *call, const char *entry))
{
	DIR *dir = opendir(path);
	const struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		add(call, entry->d_name);
		helper_progress();
	}
	closedir(dir);
}

/* Since Kubernetes 1.30 the kubelet's settings can move it. */
static char *pods_directory(const char *root)
{
	char *path = xasprintf("%s" CONFIG, root), line[PATH_MAX], dir[PATH_MAX] = KUBELET_PODS;
	FILE *config = fopen(path, "re");

	while (config && fgets(line, sizeof(line), config))
		sscanf(line, "podLogsDir:%*[ \t\"']%4095[^\"'# \t\r\n]", dir);
	if (config)
		fclose(config);
	free(path);
	return xasprintf("%s%s", root, *dir == '/' ? dir : KUBELET_PODS);
}

/* Differs after any change to the directories. 0 if that cannot be relied on. */
static uint64_t stamp_of(const char *pods, const char *containers)
{
	const char *const paths[] = { pods, containers };
	uint64_t stamp = 1;
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (stat(paths[i], &st))
			continue;
		if (llabs(time(NULL) - st.st_ctime) < SETTLED_SECONDS)
			return 0;
		stamp += st.st_ino + st.st_ctime * NSEC_PER_SEC + st.st_ctim.tv_nsec;
	}
	return stamp;
}

static void list_in_helper(struct helper_call *call)
{
	const struct listing_request *request = call->request;
	char *containers = xasprintf("%s" KUBELET_CONTAINERS, request->root);
	char *pods = pods_directory(request->root);
	uint64_t stamp = stamp_of(pods, containers);

	if (!stamp || stamp != request->stamp) {
		array_append(&call->reply, (const uint8_t *)&stamp, sizeof(stamp));
		list(call, pods, add_pod);
		list(call, containers, add_container);
	}
	free(pods);
	free(containers);
}

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

static void take_listing(struct kubelet *kubelet, const struct helper_result *result)
{
	uint64_t now = now_ns();
	struct interner ids = { 0 };
	struct kube_name name;
	size_t kept = 0;

	for (size_t i = 0; i < kubelet->names.n; i++) {
		name = kubelet->names.v[i];
		name.gone_since = name.gone_since ?: now;
		if (name.gone_since + KEEP_NS > now && intern(&ids, name.id) > kept)
			kubelet->names.v[kept++] = name;
	}
	kubelet->names.n = kept;

	memcpy(&kubelet->stamp, result->data, sizeof(kubelet->stamp));
	for (size_t at = sizeof(uint64_t); at + sizeof(name) <= result->size; at += sizeof(name)) {
		uint32_t number;

		memcpy(&name, result->data + at, sizeof(name));
		TERMINATE(name.namespace);
		TERMINATE(name.pod);
		TERMINATE(name.container);
		TERMINATE(name.id);
		name.first_seen = now;
		number = intern(&ids, name.id);
		if (number > kubelet->names.n)
			array_add(&kubelet->names, name);
		if (number)
			kubelet->names.v[number - 1].gone_since = 0;
	}
	intern_free(&ids);
	kubelet->listings++;
}

static void ask(struct kubelet *kubelet)
{
	struct listing_request request = { .stamp = kubelet->stamp };

	snprintf(request.root, sizeof(request.root), "%s", kubelet->root ?: "");
	kubelet->helpers = kubelet->helpers ?: helpers_new(-1, NULL, true);
	kubelet->job = helper_submit(kubelet->helpers, &(struct helper_request){
							       .run = list_in_helper,
							       .data = &request,
							       .size = sizeof(request),
							       .fd = -1,
						       });
}

static bool take_answer(struct kubelet *kubelet, bool wait)
{
	uint64_t began = now_ns(), waited;
	const struct helper_result *result = (wait ? helper_await : helper_poll)(kubelet->job);

	waited = now_ns() - began;
	if (wait && waited >= SLOW_NS && (kubelet->listings || !result))
		kubelet->patient_from = began + WAIT_RATIO * waited;
	if (!result)
		return false;
	if (result->outcome == HELPER_ANSWERED && result->size >= sizeof(uint64_t))
		take_listing(kubelet, result);
	helper_job_free(kubelet->job);
	kubelet->job = NULL;
	return true;
}

bool kubelet_update(struct kubelet *kubelet, bool wait)
{
	bool answered = kubelet->job;

	if (kubelet->job && !take_answer(kubelet, wait && now_ns() >= kubelet->patient_from))
		return false;
	ask(kubelet);
	return take_answer(kubelet, wait && now_ns() >= kubelet->patient_from) || answered;
}

const struct kube_name *kubelet_find(const struct kubelet *kubelet,
				     const struct cgroup_labels *labels)
{
	const struct kube_name *pod = NULL;

	for (size_t i = 0; i < kubelet->names.n; i++) {
		const struct kube_name *name = &kubelet->names.v[i];

		if (*name->container && *name->id == *labels->container &&
		    !strncmp(name->id, labels->container, strlen(name->id)))
			return name;
		if (!*name->container && !strcmp(name->id, labels->pod))
			pod = name;
	}
	return pod;
}

void kubelet_free(struct kubelet *kubelet)
{
	helper_job_free(kubelet->job);
	if (kubelet->helpers)
		helpers_free(kubelet->helpers);
	array_free(&kubelet->names);
	*kubelet = (struct kubelet){ .root = kubelet->root };
}
