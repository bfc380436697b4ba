// SPDX-License-Identifier: GPL-2.0-only
#include "recorder/pods.h"

/* Kata Containers may keep a sandbox's helpers in a cgroup outside its pod's. */
#define KATA_OVERHEAD "/kata_overhead/"

struct pod_cgroup {
	struct cgroup_labels labels;
	bool has_pod, has_container; /* names that have been written */
};

static bool is_named(const struct pod_cgroup *cgroup)
{
	return *cgroup->labels.container ? cgroup->has_container : cgroup->has_pod;
}

static int put_pod(struct pod_writer *pods, const char *path, const struct kube_name *name)
{
	const char *const texts[] = { path, name->namespace, name->pod, name->container };
	struct kprof_pod *rec = xcalloc(1, sizeof(*rec) + strlen(path) + sizeof(*name));
	__u32 *const offsets[] = { &rec->path_offset, &rec->namespace_offset, &rec->name_offset,
				   &rec->container_offset };
	char *end = (char *)(rec + 1);
	int ret;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		*offsets[i] = end - (char *)rec;
		end = stpcpy(end, texts[i]) + 1;
	}
	rec->rec.type = KPROF_RECORD_POD;
	rec->rec.size = ALIGN8(end - (char *)rec);
	ret = pods->put(pods->ctx, &rec->rec);
	free(rec);
	return ret;
}

static int put_if_known(struct pod_writer *pods, size_t index)
{
	struct pod_cgroup *cgroup = &pods->cgroups.v[index];
	const struct kube_name *name;

	if (is_named(cgroup))
		return 0;
	for (size_t i = 0; !*cgroup->labels.pod && i < pods->cgroups.n; i++)
		if (i != index &&
		    !strcmp(pods->cgroups.v[i].labels.container, cgroup->labels.container))
			strcpy(cgroup->labels.pod, pods->cgroups.v[i].labels.pod);

	name = kubelet_find(&pods->kubelet, &cgroup->labels);
	if (!name || (cgroup->has_pod && !*name->container))
		return 0;
	cgroup->has_pod = true;
	cgroup->has_container = *name->container;
	return put_pod(pods, intern_get(&pods->paths, index + 1), name);
}

static int put_all_known(struct pod_writer *pods)
{
	int ret = 0;

	pods->listings = pods->kubelet.listings;
	for (size_t i = 0; !ret && i < pods->cgroups.n; i++)
		ret = put_if_known(pods, i);
	return ret;
}

int pod_writer_see(struct pod_writer *pods, const char *path)
{
	struct cgroup_labels labels;

	if (!strstr(path, "pod") && !strstr(path, KATA_OVERHEAD))
		return 0;
	cgroup_labels(path, &labels);
	if ((!*labels.pod && !(*labels.container && strstr(path, KATA_OVERHEAD))) ||
	    intern(&pods->paths, path) <= pods->cgroups.n)
		return 0;

	array_push(&pods->cgroups)->labels = labels;
	/* A report that picks a pod needs its name before its samples. The container's can follow. */
	if (*labels.pod && !kubelet_find(&pods->kubelet, &labels))
		kubelet_update(&pods->kubelet, true);
	return put_if_known(pods, pods->cgroups.n - 1);
}

static bool lacks_names(const struct pod_writer *pods)
{
	for (size_t i = 0; i < pods->cgroups.n; i++)
		if (!is_named(&pods->cgroups.v[i]))
			return true;
	return false;
}

int pod_writer_poll(struct pod_writer *pods)
{
	if (!lacks_names(pods))
		return 0;
	kubelet_update(&pods->kubelet, false);
	return pods->listings == pods->kubelet.listings ? 0 : put_all_known(pods);
}

int pod_writer_end_window(struct pod_writer *pods, const char **trouble)
{
	bool answered = !lacks_names(pods) || kubelet_update(&pods->kubelet, true);
	int ret = put_all_known(pods);

	*trouble = NULL;
	for (size_t i = 0; i < pods->cgroups.n; i++) {
		if (pods->cgroups.v[i].has_pod)
			continue;
		if (!answered)
			*trouble = "some pods have no names, as " KUBELET_PODS " did not answer";
		else if (!pods->kubelet.names.n)
			*trouble =
				"pods have no names, as " KUBELET_PODS
				" lists none: record as root, and in a container mount it and " KUBELET_CONTAINERS;
	}
	intern_free(&pods->paths);
	array_free(&pods->cgroups);
	return ret;
}

void pod_writer_free(struct pod_writer *pods)
{
	kubelet_free(&pods->kubelet);
	intern_free(&pods->paths);
	array_free(&pods->cgroups);
}
