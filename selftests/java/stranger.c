// SPDX-License-Identifier: GPL-2.0-only
/* A libjvm.so of a version to come, whose tables tell little more than that. */
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

struct entry {
	const char *type, *field;
	uint64_t offset;
	const void *address;
};

static const char *const release = "99-made-up";
static const int major = 99, nr_threads = 5;
static const struct entry entries[] = {
	{ "Abstract_VM_Version", "_vm_major_version", 0, &major },
	{ "Abstract_VM_Version", "_s_vm_release", 0, &release },
	{ "Threads", "_number_of_threads", 0, &nr_threads },
	{ 0 },
};

const struct entry *gHotSpotVMStructs = entries;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct entry);
uint64_t gHotSpotVMStructEntryTypeNameOffset = offsetof(struct entry, type);
uint64_t gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, field);
uint64_t gHotSpotVMStructEntryOffsetOffset = offsetof(struct entry, offset);
uint64_t gHotSpotVMStructEntryAddressOffset = offsetof(struct entry, address);

int JNI_CreateJavaVM(void)
{
	return sleep(60);
}

int main(void)
{
	return JNI_CreateJavaVM();
}
