// SPDX-License-Identifier: GPL-2.0-only
#include "cgroup/pods.h"
#include "util/log.h"
#include "util/text.h"

#define MAX_SUGGESTIONS 3

/* Whether it is a pod's cgroup, and its parent is not. */
static bool is_top_of_pod(const char *path, struct cgroup_labels *labels)
{
	char *parent = xstrndup(path, basename(path) - path);
	struct cgroup_labels above;

	cgroup_labels(path, labels);
	cgroup_labels(parent, &above);
	free(parent);
	*labels->container = '\0';
	return *labels->pod && strcmp(labels->pod, above.pod) != 0;
}

static int explain_absence(const struct kubelet *kubelet, const char *word, const char *alike)
{
	if (!kubelet->listings)
		return log_error("cannot look up pod '%s', as " KUBELET_PODS
				 " does not answer: give the pod's UID in place of its name",
				 word);
	if (!kubelet->names.n)
		return log_error(
			"cannot look up pod '%s', as " KUBELET_PODS
			" lists no pod: run profctl as root on the pod's node; in a container, mount that directory",
			word);
	if (alike)
		return log_error("no running pod on this node is named '%s': did you mean %s?",
				 word, alike);
	return log_error(
		"no running pod on this node is named '%s': see 'crictl pods', or find its node with 'kubectl get pods -A -o wide'",
		word);
}

int cgroups_by_pod(struct cgroup_tree *tree, struct kubelet *kubelet, const char *word,
		   struct cgroup_tree *found)
{
	const struct kube_name *first = NULL, *rival = NULL;
	static const struct kube_name unnamed;
	size_t before = found->known.n, nr_alike = 0;
	char *alike = NULL;
	int ret = 0;

	if (cgroup_tree_fill(tree))
		return -1;
	if (!kubelet->listings)
		kubelet_update(kubelet, true);
	for (size_t i = 0; i < tree->known.n; i++) {
		const struct cgroup *cgroup = &tree->known.v[i];
		const struct kube_name *name;
		struct cgroup_labels labels;

		if (!is_top_of_pod(cgroup->path, &labels))
			continue;
		name = kubelet_find(kubelet, &labels) ?: &unnamed;
		if (pod_is_named(word, name->namespace, name->pod, labels.pod)) {
			first = first ?: name;
			if (strcmp(first->namespace, name->namespace) != 0)
				rival = name;
			cgroup_tree_add(found, cgroup->path, cgroup->id);
		} else if (*name->pod && strcasestr(name->pod, basename(word)) &&
			   nr_alike++ < MAX_SUGGESTIONS) {
			/* Such as a Deployment's name, or the wrong namespace. */
			text_append(&alike, "%s%s/%s", alike ? " or " : "", name->namespace,
				    name->pod);
		}
	}
	if (rival)
		ret = log_error("--pod %s is ambiguous: say %s/%s or %s/%s", word, first->namespace,
				first->pod, rival->namespace, rival->pod);
	else if (found->known.n == before)
		ret = explain_absence(kubelet, word, alike);
	free(alike);
	return ret;
}
