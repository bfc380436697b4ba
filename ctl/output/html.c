// SPDX-License-Identifier: GPL-2.0-only
/*
 * The page: the sources in html/, around one JSON object that html/data.js unpacks. Its long tables
 * are strings of numbers, which are smaller and faster to read than JSON arrays.
 */
#include "explain/work.h"
#include "output/html_pack.h"

#define DATA_MARK "@DATA@"

static const unsigned char page[] = {
#include "page.inc"
	0
};

static uint64_t string_id(struct packer *k, const char *text)
{
	struct map_entry *known = map_at(&k->string_ids, (uintptr_t)text);

	if (!known->value) {
		json_array_append_new(k->strings, json_string(*text ? text : "[unnamed]"));
		known->value = json_array_size(k->strings);
	}
	return known->value - 1;
}

/* Each is 0 and a number, or else a string's ID + 1. */
void packer_values(struct packer *k, const struct profile_subject *subject, bool of_task)
{
	for_each_dimension(d) {
		struct profile_value value;

		if (!page_has_dimension(k->p, d) || (d->scope == PROFILE_SCOPE_TASK) != of_task)
			continue;
		value = d->value(subject);
		packer_number(k, value.text ? string_id(k, value.text) + 1 : 0);
		if (!value.text)
			packer_number(k, value.number);
	}
}

/* As Kind in data.js, where the other runtimes follow it. */
#define KIND_PYTHON 7

static void pack_frames(struct packer *k)
{
	packer_begin_table(k, "frames");
	for (size_t i = 0; i < k->p->nr_frames; i++) {
		const struct profile_frame *frame = &k->p->frames[i];

		packer_number(k, string_id(k, frame->name));
		packer_number(k, frame->runtime ? KIND_PYTHON + frame->runtime - 1 : frame->kind);
	}
	packer_end_table(k);
}

static void put_identity(struct packer *k, const struct profile_task *task)
{
	struct profile_subject subject = { k->p, task, .cgroup = &k->p->cgroups[task->cgroup] };

	packer_values(k, &subject, true);
}

static void pack_tasks(struct packer *k)
{
	packer_begin_table(k, "tasks");
	for (size_t i = 0; i < k->p->nr_tasks; i++) {
		put_identity(k, &k->p->tasks[i]);
		packer_number(k, (uint32_t)(k->p->tasks[i].thread + 1));
	}
	packer_end_table(k);
}

static void pack_threads(struct packer *k)
{
	packer_begin_table(k, "threads");
	for (size_t i = 0; i < k->p->nr_threads; i++) {
		const struct profile_thread *t = &k->p->threads[i];

		put_identity(k, &(struct profile_task){
					.comm = t->comm,
					.process = t->process,
					.command = t->proc == PROFILE_NONE ?
							   "" :
							   k->p->processes[t->proc].command,
					.pid = t->pid,
					.tid = t->tid,
					.cgroup = t->cgroup });
		for (int state = 0; state < KPROF_NR_STATES; state++)
			packer_number(k, t->ns[state]);
	}
	packer_end_table(k);
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_real(number));
}

static json_t *describe(const struct profile *p)
{
	json_t *notes = json_array(), *throttled = json_array(), *object;
	bool estimated = false;

	for (const struct profile_note *note = p->notes; note != p->notes + p->nr_notes; note++)
		json_array_append_new(notes, json_pack("{ss sb}", "text", note->text, "warning",
						       note->warning));
	for (size_t i = 0; i < p->nr_cgroups; i++) {
		const struct profile_cgroup *cgroup = &p->cgroups[i];

		if (cgroup->listed && cgroup->throttled_ns)
			json_array_append_new(throttled,
					      json_pack("{ss ss sf}", "path", cgroup->path, "title",
							cgroup->title, "ns",
							1.0 * cgroup->throttled_ns));
	}
	for (size_t i = 0; i < p->nr_threads; i++)
		estimated |= p->threads[i].estimated;

	object = json_pack("{sssssssssososb}", "name", p->name, "hostname", p->hostname, "release",
			   p->release, "command", p->command, "notes", notes, "throttled",
			   throttled, "estimated", estimated);
	set_number(object, "files", p->nr_files);
	set_number(object, "date", p->start / NSEC_PER_MSEC);
	set_number(object, "duration", p->duration);
	set_number(object, "samples", p->samples);
	set_number(object, "waits", p->waits);
	set_number(object, "userStacks", p->user_stacks);
	set_number(object, "wholeStacks", p->whole_stacks);
	set_number(object, "lostRecords", p->lost_records);
	set_number(object, "lostNs", p->lost_ns);
	return object;
}

/* Only strings hold a '<'. Without one, nothing can end the script element or start a comment. */
static int put_json(const char *text, size_t size, void *out)
{
	for (const char *angle; (angle = memchr(text, '<', size)); text = angle + 1) {
		fwrite(text, 1, angle - text, out);
		fputs("\\u003c", out);
		size -= angle + 1 - text;
	}
	fwrite(text, 1, size, out);
	return 0;
}

/* Writes an object's members, without its braces, and frees it. */
static int put_members(FILE *out, json_t *object)
{
	int ret = json_dump_callback(object, put_json, out, JSON_COMPACT | JSON_EMBED);

	json_decref(object);
	return ret;
}

static int pack_profile(FILE *out, struct code_tree *code, const bool *idle)
{
	struct packer k = { out, code->p, json_array(), .code = code, .idle = idle };
	json_t *object = describe(k.p);
	int ret;

	fputc('{', out);
	pack_frames(&k);
	pack_tasks(&k);
	pack_threads(&k);
	packer_add_cells(&k, object);
	json_object_set_new(object, "strings", k.strings);
	ret = put_members(out, object);
	fputc('}', out);
	map_free(&k.string_ids);
	return ret;
}

/* A diff keeps no single waits, so it has nothing to explain. */
static int pack_side(FILE *out, const struct profile *p)
{
	struct code_tree code = { .p = p };
	bool *idle = work_find_idle(&code);
	int ret = pack_profile(out, &code, idle);

	free(idle);
	code_tree_free(&code);
	return ret;
}

/* Whether the mode means the same in both. That of the diff itself always does. */
static bool shares_mode(const struct profile *before, const struct profile *after,
			enum profile_mode mode)
{
	if (!profile_has_mode(before, mode) || !profile_has_mode(after, mode))
		return false;
	return mode != PROFILE_MODE_CPU ||
	       (profile_is_time(before, mode) && profile_is_time(after, mode)) ||
	       !strcmp(before->events[before->event].name, after->events[after->event].name);
}

static json_t *describe_dimensions(const struct profile *p)
{
	json_t *list = json_array();

	for_each_dimension(d) {
		unsigned int uses = d->uses & PROFILE_USE_PODS && !p->has_pods ? 0 : d->uses;
		json_t *choices;

		if (!page_has_dimension(p, d))
			continue;
		choices = json_array();
		for (const char *const *word = d->filter.choices; word && *word; word++)
			json_array_append_new(choices, json_string(*word));
		json_array_append_new(list,
				      json_pack("{s:s, s:b, s:b, s:s?, s:s?, s:o}", "name", d->name,
						"ofTask", d->scope == PROFILE_SCOPE_TASK, "groups",
						uses & PROFILE_USE_BY, "prefix", d->prefix, "menu",
						uses & PROFILE_USE_MENU ? d->menu : NULL, "choices",
						choices));
	}
	return list;
}

/* Writes all that precedes the profiles. before may be NULL, and so may explained. */
static int begin_page(FILE *out, const struct profile *before, const struct profile *p,
		      json_t *explained)
{
	const char *text = (const char *)page, *mark = strstr(text, DATA_MARK);
	json_t *modes = json_array(), *by = json_array(), *data;
	int ret;

	for (enum profile_mode mode = PROFILE_MODE_CPU; mode <= PROFILE_MODE_WALL; mode++)
		if (mode == p->mode || shares_mode(before ?: p, p, mode))
			json_array_append_new(modes, json_string(profile_mode_name(mode)));
	for (unsigned int i = 0; i < p->view->nr_by; i++)
		json_array_append_new(by, json_string(p->view->by[i]->name));
	data = json_pack("{s:o, s:s, s:o, s:o, s:s, s:b}", "modes", modes, "mode",
			 profile_mode_name(p->mode), "by", by, "dimensions", describe_dimensions(p),
			 "event", p->event == PROFILE_NONE ? "" : p->events[p->event].name, "time",
			 profile_is_time(p, PROFILE_MODE_CPU));
	json_object_set_new(data, "explained", explained ?: json_null());

	fwrite(text, 1, mark - text, out);
	fputc('{', out);
	ret = put_members(out, data);
	fputs(",\"profiles\":[", out);
	return ret;
}

static void end_page(FILE *out)
{
	fprintf(out, "]}%s", strstr((const char *)page, DATA_MARK) + strlen(DATA_MARK));
}

int output_html(FILE *out, const struct profile *p, const struct output_options *opts)
{
	struct explainer *e = explainer_new(p);
	int ret = begin_page(out, NULL, p, page_explain(e));

	ret |= pack_profile(out, &e->code, e->idle);
	end_page(out);
	explainer_free(e);
	return ret;
}

int output_html_diff(FILE *out, const struct profile *before, const struct profile *after,
		     const struct output_options *opts)
{
	int ret = begin_page(out, before, after, NULL);

	ret |= pack_side(out, before);
	fputc(',', out);
	ret |= pack_side(out, after);
	end_page(out);
	return ret;
}
