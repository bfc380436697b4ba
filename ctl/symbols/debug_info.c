// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/debug_info.h"
#include "symbols/namer.h"
#include "util/clock.h"

#define MAX_LINK	(PATH_MAX + 2 * MAX_SUP_CHECKSUM)
#define SUP_HEADER_SIZE 3
/* Each may be a mapping. */
#define MAX_SPLIT_FILES 50000

struct part_search {
	struct debug_info *info;
	const struct debug_places *places;
	void (*take)(struct part_search *search, const struct elf_file *elf, bool maps);
	struct map seen;
};

bool shared_link_parse(struct shared_link *link, const struct blob *sup)
{
	const char *name = (const char *)sup->data + SUP_HEADER_SIZE;
	size_t at;

	if (sup->size <= SUP_HEADER_SIZE)
		return false;
	at = SUP_HEADER_SIZE + strnlen(name, sup->size - SUP_HEADER_SIZE) + 1;
	if (at >= sup->size || !sup->data[at] ||
	    sup->data[at] > MIN(MAX_SUP_CHECKSUM, sup->size - at - 1))
		return false;
	snprintf(link->name, sizeof(link->name), "%s", name);
	link->checksum_size = sup->data[at];
	memcpy(link->checksum, sup->data + at + 1, link->checksum_size);
	return true;
}

static void read_link(struct shared_link *link, const struct elf_file *elf)
{
	struct blob bytes;

	if (elf_file_read_section(elf, elf_file_section(elf, ".gnu_debugaltlink"), MAX_LINK,
				  &bytes)) {
		size_t id = MIN(strlen((char *)bytes.data) + 1, bytes.size);

		snprintf(link->name, sizeof(link->name), "%s", (char *)bytes.data);
		build_id_set(&link->build_id, bytes.data + id, bytes.size - id);
	} else if (elf_file_read_section(elf, elf_file_debug_section(elf, "sup"), MAX_LINK,
					 &bytes)) {
		shared_link_parse(link, &bytes);
	}
	blob_free(&bytes);
}

bool debug_info_read(struct debug_info *info, const struct elf_file *elf, bool maps)
{
	read_link(&info->link, elf);
	info->copied_bytes = maps ? 0 : elf_file_debug_bytes(elf);
	return dwarf_sections_read(&info->sections, elf, false, maps);
}

static bool read_part(struct debug_info *info, struct dwarf_sections *sections,
		      const struct elf_file *elf, bool is_split, bool maps)
{
	uint64_t bytes = maps ? 0 : elf_file_debug_bytes(elf);

	if (info->copied_bytes + bytes >= NAMER_MAX_COPY) {
		info->too_large = true;
		return false;
	}
	info->copied_bytes += bytes;
	return dwarf_sections_read(sections, elf, is_split, maps);
}

static bool is_shared_file(const struct shared_link *link, const struct elf_file *elf)
{
	struct shared_link own = { 0 };

	if (link->build_id.size)
		return build_id_equal(&link->build_id, &elf->build_id);
	read_link(&own, elf);
	return !*own.name && own.checksum_size && own.checksum_size == link->checksum_size &&
	       !memcmp(own.checksum, link->checksum, own.checksum_size);
}

static void take_shared(struct part_search *search, const struct elf_file *elf, bool maps)
{
	struct debug_info *info = search->info;

	if (info->lacks_shared && is_shared_file(&info->link, elf))
		info->lacks_shared = !read_part(info, &info->shared, elf, false, maps);
}

/* Any may be the right one: the IDs that tell are in the DWARF. */
static void take_split(struct part_search *search, const struct elf_file *elf, bool maps)
{
	struct debug_info *info = search->info;
	struct dwarf_sections sections;

	if (elf_file_debug_section(elf, "info.dwo") && info->split_files.n < MAX_SPLIT_FILES &&
	    read_part(info, &sections, elf, true, maps))
		array_add(&info->split_files, sections);
}

/* Closes the descriptor. */
static void try_file(struct part_search *search, int fd, bool is_ours)
{
	struct elf_file elf;
	struct stat st;
	uint64_t key;

	if (fd < 0)
		return;
	key = fstat(fd, &st) ? 0 : (uint64_t)st.st_dev << 40 ^ st.st_ino;
	if (!map_at(&search->seen, key)->value++ && elf_file_open(&elf, fd)) {
		search->take(search, &elf, is_ours || !search->places->live);
		elf_file_close(&elf);
	}
	close(fd);
}

__printf(2, 3) static void try_path(struct part_search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (search->places->pid)
		try_file(search, locate_reopen(locate_in_root(search->places->pid, path)), false);
	try_file(search, locate_open(path), false);
}

/* A relative name starts at the file that has it. Files are also copied side by side. */
static void try_name(struct part_search *search, const char *name)
{
	if (*name == '/')
		try_path(search, "%s", name);
	for (size_t i = 0; i < ARRAY_SIZE(search->places->paths); i++) {
		const char *path = search->places->paths[i];
		int dir = basename(path) - path;

		if (!dir || (i && !strcmp(path, search->places->paths[0])))
			continue;
		if (*name != '/')
			try_path(search, "%.*s%s", dir, path, name);
		try_path(search, "%.*s%s", dir, path, basename(name));
	}
}

static void try_debug_dirs(struct part_search *search)
{
	struct locator *locator = search->places->locator;

	locator_index(locator);
	for (size_t i = 0; i < locator->index.n; i++)
		if (!locator->index.v[i].build_id.size)
			try_file(search, locate_open(locator->index.v[i].path), false);
}

static void find_shared(struct debug_info *info, const struct debug_places *places)
{
	struct part_search search = { .info = info, .places = places, .take = take_shared };
	const struct binary shared = { .build_id = info->link.build_id };
	char *found;
	int fd;

	info->lacks_shared = true;
	fd = locate_debug(places->locator, &shared, info->link.name, places->pid, &found);
	try_file(&search, fd, locate_is_system(found));
	free(found);
	if (info->lacks_shared && locate_is_system(info->link.name))
		try_file(&search, locate_open(info->link.name), true);
	if (info->lacks_shared)
		try_name(&search, info->link.name);
	if (info->lacks_shared && !shared.build_id.size)
		try_debug_dirs(&search);
	if (info->lacks_shared && shared.build_id.size && places->download)
		try_file(&search, places->download(&shared.build_id), true);
	map_free(&search.seen);
}

/* Writes two names for each skeleton: with the compiler's directory, and without. */
static void list_split_files(struct dwarf_sections *sections, FILE *list)
{
	Dwarf *dwarf = dwarf_sections_unpack(sections) ? dwarf_sections_open(sections) : NULL;
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
		const char *name = split_file_name(&die), *dir;

		if (!name)
			continue;
		dir = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
		if (dir && *name != '/')
			fprintf(list, "%s/%s%c", dir, name, 0);
		fprintf(list, "%s%c", name, 0);
	}
	fflush(list);
}

/* The names are in the DWARF, so a child that has no rights reads them. */
static void find_split(struct debug_info *info, const struct debug_places *places)
{
	struct part_search search = { .info = info, .places = places, .take = take_split };
	FILE *list = fdopen(memfd_create("split", MFD_CLOEXEC), "w+");
	pid_t child = list ? fork() : -1;
	size_t size, count = 0;
	char *name = NULL;

	if (!child) {
		places->give_up_rights();
		alarm(HELPER_COMPUTE_NS / NSEC_PER_SEC);
		list_split_files(&info->sections, list);
		_exit(EXIT_SUCCESS);
	}
	/* Without the child this job fails, and is tried again later. */
	if (child < 0)
		_exit(EXIT_FAILURE);
	waitpid(child, NULL, 0);
	rewind(list);
	while (count < 2 * MAX_SPLIT_FILES && getdelim(&name, &size, 0, list) > 0) {
		for (size_t i = 0; !count && i < ARRAY_SIZE(places->paths); i++)
			if (*places->paths[i])
				try_path(&search, "%s.dwp", places->paths[i]);
		try_name(&search, name);
		count++;
	}
	if (count)
		try_debug_dirs(&search);
	free(name);
	fclose(list);
	map_free(&search.seen);
}

bool debug_info_open(struct debug_info *info, const struct debug_places *places)
{
	bool is_sound = true;

	if (*info->link.name)
		find_shared(info, places);
	/* Skeletons need this section, and few other files from GCC have it. */
	if (info->sections.parts[PART_ADDR].size)
		find_split(info, places);
	places->give_up_rights();

	if (info->sections.parts[PART_INFO].size) {
		is_sound = dwarf_sections_unpack(&info->sections);
		info->dwarf = is_sound ? dwarf_sections_open(&info->sections) : NULL;
	}
	if (info->dwarf && *info->link.name && !info->lacks_shared) {
		is_sound = dwarf_sections_unpack(&info->shared);
		if (is_sound)
			dwarf_setalt(info->dwarf, dwarf_sections_open(&info->shared));
	}
	for (size_t i = 0; i < info->split_files.n; i++)
		if (dwarf_sections_unpack(&info->split_files.v[i]))
			split_add(&info->split, &info->split_files.v[i]);
	array_free(&info->split_files);
	return is_sound;
}
