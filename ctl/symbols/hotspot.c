// SPDX-License-Identifier: GPL-2.0-only
/* Finds a JVM's layouts, its flags and its code cache. */
#include <stdio.h>

#include "symbols/hotspot.h"

#define MAX_ENTRIES 8192

/* Each name that a key has had, between blanks. A type's name stands for its size. */
static const char *const names[HS_NR_KEYS] = {
	[HS_MAJOR] = "Abstract_VM_Version::_vm_major_version",
	[HS_RELEASE] = "Abstract_VM_Version::_s_vm_release",
	[HS_FLAGS] = "JVMFlag::flags",
	[HS_NR_FLAGS] = "JVMFlag::numFlags",
	[HS_FLAG_SIZE] = "JVMFlag",
	[HS_FLAG_NAME] = "JVMFlag::_name",
	[HS_FLAG_ADDR] = "JVMFlag::_addr",
	[HS_HEAPS] = "CodeCache::_heaps",
	[HS_LIST_LENGTH] = "GrowableArrayBase::_len",
	[HS_LIST_DATA] = "GrowableArray<int>::_data",
	[HS_HEAP_MEMORY] = "CodeHeap::_memory",
	[HS_HEAP_SEGMAP] = "CodeHeap::_segmap",
	[HS_HEAP_SHIFT] = "CodeHeap::_log2_segment_size",
	[HS_SPACE_LOW] = "VirtualSpace::_low_boundary",
	[HS_SPACE_HIGH] = "VirtualSpace::_high_boundary",
	[HS_BLOCK_SIZE] = "HeapBlock",
	[HS_BLOCK_USED] = "HeapBlock::Header::_used",
	[HS_BLOB_NAME] = "CodeBlob::_name",
	[HS_BLOB_SIZE] = "CodeBlob::_size",
	[HS_BLOB_FRAME_SIZE] = "CodeBlob::_frame_size",
	[HS_BLOB_DATA] = "CodeBlob::_data_offset",
	[HS_BLOB_CODE] = "CodeBlob::_code_begin CodeBlob::_code_offset",
	[HS_NM_METHOD] = "CompiledMethod::_method nmethod::_method",
	[HS_NM_ID] = "nmethod::_compile_id",
	[HS_NM_STATE] = "nmethod::_state",
	[HS_NM_STUBS] = "nmethod::_stub_offset",
	[HS_NM_ENTRY] = "nmethod::_verified_entry_point nmethod::_verified_entry_offset",
	[HS_NM_ENTRY_BCI] = "nmethod::_entry_bci",
	[HS_NM_OSR_ENTRY] = "nmethod::_osr_entry_point",
	[HS_NM_DEOPT] = "CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_offset",
	[HS_NM_ORIG_PC] = "nmethod::_orig_pc_offset",
	[HS_NM_PCS] = "nmethod::_scopes_pcs_offset",
	[HS_NM_SCOPES] = "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset",
	[HS_PC_SIZE] = "PcDesc",
	[HS_PC_OFFSET] = "PcDesc::_pc_offset",
	[HS_PC_SCOPE] = "PcDesc::_scope_decode_offset",
	[HS_METHOD_CONST] = "Method::_constMethod",
	[HS_CONST_SIZE] = "ConstMethod",
	[HS_CONST_LENGTH] = "ConstMethod::_constMethod_size",
	[HS_CONST_POOL] = "ConstMethod::_constants",
	[HS_CONST_FLAGS] = "ConstMethod::_flags ConstMethod::_flags._flags",
	[HS_CONST_CODE_SIZE] = "ConstMethod::_code_size",
	[HS_CONST_NAME] = "ConstMethod::_name_index",
	[HS_POOL_SIZE] = "ConstantPool",
	[HS_POOL_TAGS] = "ConstantPool::_tags",
	[HS_POOL_HOLDER] = "ConstantPool::_pool_holder",
	[HS_POOL_SOURCE] = "ConstantPool::_source_file_name_index",
	[HS_KLASS_NAME] = "Klass::_name",
	[HS_KLASS_LOADER] = "Klass::_class_loader_data",
	[HS_SYMBOL_LENGTH] = "Symbol::_length",
	[HS_SYMBOL_BODY] = "Symbol::_body",
	[HS_INTERPRETER] = "AbstractInterpreter::_code",
	[HS_QUEUE_BUFFER] = "StubQueue::_stub_buffer",
	[HS_QUEUE_END] = "StubQueue::_queue_end",
	[HS_CODELET_SIZE] = "InterpreterCodelet::_size",
	[HS_CODELET_NAME] = "InterpreterCodelet::_description",
	[HS_CALL_STUB_RETURN] = "StubRoutines::_call_stub_return_address",
	[HS_NR_THREADS] = "Threads::_number_of_threads",
	[HS_THREADS] = "ThreadsSMRSupport::_java_thread_list",
	[HS_THREADS_LENGTH] = "ThreadsList::_length",
	[HS_THREADS_DATA] = "ThreadsList::_threads",
	[HS_THREAD_OS] = "JavaThread::_osthread Thread::_osthread",
	[HS_THREAD_OBJECT] = "JavaThread::_threadObj",
	[HS_THREAD_ANCHOR] = "JavaThread::_anchor",
	[HS_THREAD_STACK] = "JavaThread::_stack_base Thread::_stack_base",
	[HS_OS_TID] = "OSThread::_thread_id",
	[HS_ANCHOR_SP] = "JavaFrameAnchor::_last_Java_sp",
	[HS_ANCHOR_PC] = "JavaFrameAnchor::_last_Java_pc",
	[HS_ANCHOR_FP] = "JavaFrameAnchor::_last_Java_fp",
	[HS_COUNTERS] = "PerfMemory::_prologue",
	[HS_HEAP] = "Universe::_collectedHeap",
	[HS_HEAP_COLLECTIONS] = "CollectedHeap::_total_collections",
	[HS_NM_DEOPT_MH] =
		"CompiledMethod::_deopt_mh_handler_begin nmethod::_deopt_mh_handler_offset",
	[HS_NM_PCS_END] = "nmethod::_dependencies_offset",
	[HS_NM_METADATA] = "nmethod::_metadata_offset",
	[HS_NM_IMMUTABLE] = "nmethod::_immutable_data",
	[HS_NM_IMMUTABLE_SIZE] = "nmethod::_immutable_data_size",
	[HS_BLOB_MUTABLE] = "CodeBlob::_mutable_data",
	[HS_BLOB_RELOCATIONS] = "CodeBlob::_relocation_size",
	[HS_THREAD_KLASS] = "vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
	[HS_STRING_KLASS] = "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]",
	[HS_KLASS_POOL] = "InstanceKlass::_constants",
	[HS_KLASS_FIELDS] = "InstanceKlass::_fields",
	[HS_KLASS_FIELD_STREAM] = "InstanceKlass::_fieldinfo_stream",
	[HS_OOP_BASE] = "CompressedOops::_narrow_oop._base CompressedOops::_base",
	[HS_OOP_SHIFT] = "CompressedOops::_narrow_oop._shift CompressedOops::_shift",
};

static const char *const flag_names[HS_NR_KNOWN_FLAGS] = {
	[HS_FRAME_POINTERS] = "PreserveFramePointer",
	[HS_NARROW_OOPS] = "UseCompressedOops",
	[HS_NARROW_CLASSES] = "UseCompressedClassPointers",
	[HS_COMPACT_HEADERS] = "UseCompactObjectHeaders",
	[HS_ZGC] = "UseZGC",
	[HS_GENERATIONAL_ZGC] = "ZGenerational",
};

static void set_key(struct hotspot *vm, const char *name, uint64_t value)
{
	size_t length = strlen(name);

	for (size_t key = 0; key < HS_NR_KEYS; key++) {
		const char *second = strchr(names[key], ' ');

		if ((!strncmp(names[key], name, length) &&
		     (!names[key][length] || names[key][length] == ' ')) ||
		    (second && !strcmp(second + 1, name)))
			vm->at[key] = value;
	}
}

static uint64_t exported(struct memory *m, uint64_t base, const char *name)
{
	return memory_word(m, memory_symbol(m, base, name));
}

/* False until the library's constructors have filled the table in. */
static bool read_members(struct hotspot *vm, struct memory *m, uint64_t base)
{
	uint64_t entry = exported(m, base, "gHotSpotVMStructs");
	uint64_t stride = exported(m, base, "gHotSpotVMStructEntryArrayStride");
	uint64_t type = exported(m, base, "gHotSpotVMStructEntryTypeNameOffset");
	uint64_t field = exported(m, base, "gHotSpotVMStructEntryFieldNameOffset");
	uint64_t offset = exported(m, base, "gHotSpotVMStructEntryOffsetOffset");
	uint64_t address = exported(m, base, "gHotSpotVMStructEntryAddressOffset");
	char owner[64], member[96], name[sizeof(owner) + sizeof(member) + 2];
	uint64_t text;
	int i;

	for (i = 0; i < MAX_ENTRIES && (text = memory_word(m, entry + type));
	     i++, entry += stride) {
		snprintf(name, sizeof(name), "%s::%s", memory_string(m, owner, sizeof(owner), text),
			 memory_string(m, member, sizeof(member), memory_word(m, entry + field)));
		set_key(vm, name,
			memory_word(m, entry + address) ?: memory_word(m, entry + offset));
	}
	return i;
}

static void read_sizes(struct hotspot *vm, struct memory *m, uint64_t base)
{
	uint64_t entry = exported(m, base, "gHotSpotVMTypes");
	uint64_t stride = exported(m, base, "gHotSpotVMTypeEntryArrayStride");
	uint64_t type = exported(m, base, "gHotSpotVMTypeEntryTypeNameOffset");
	uint64_t size = exported(m, base, "gHotSpotVMTypeEntrySizeOffset");
	uint64_t text;
	char name[64];

	for (int i = 0; i < MAX_ENTRIES && (text = memory_word(m, entry + type));
	     i++, entry += stride)
		set_key(vm, memory_string(m, name, sizeof(name), text),
			memory_word(m, entry + size));
}

static void read_flags(struct hotspot *vm, struct memory *m)
{
	uint64_t flag = memory_word(m, vm->at[HS_FLAGS]);
	uint64_t count = memory_word(m, vm->at[HS_NR_FLAGS]);
	char name[32];

	/* The flag went when there was no other kind. */
	vm->flags[HS_GENERATIONAL_ZGC] = vm->major > 21;
	for (size_t i = 0; i < MIN(count, MAX_ENTRIES); i++, flag += vm->at[HS_FLAG_SIZE]) {
		memory_string(m, name, sizeof(name), memory_word(m, flag + vm->at[HS_FLAG_NAME]));
		for (size_t known = 0; known < HS_NR_KNOWN_FLAGS; known++)
			if (!strcmp(name, flag_names[known]))
				vm->flags[known] =
					memory_number(m,
						      memory_word(m, flag + vm->at[HS_FLAG_ADDR]),
						      1);
	}
}

static void read_code_cache(struct hotspot *vm, struct memory *m)
{
	const uint64_t *at = vm->at;
	uint64_t list = memory_word(m, at[HS_HEAPS]), queue = memory_word(m, at[HS_INTERPRETER]);
	uint64_t data = memory_word(m, list + at[HS_LIST_DATA]);
	uint32_t count = memory_number(m, list + at[HS_LIST_LENGTH], 4);

	for (size_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++) {
		uint64_t heap = memory_word(m, data + 8 * i), space = heap + at[HS_HEAP_MEMORY];

		vm->heaps[i] = (struct hotspot_heap){
			.start = memory_word(m, space + at[HS_SPACE_LOW]),
			.end = memory_word(m, space + at[HS_SPACE_HIGH]),
			.segmap = memory_word(m, heap + at[HS_HEAP_SEGMAP] + at[HS_SPACE_LOW]),
			.shift = memory_number(m, heap + at[HS_HEAP_SHIFT], 4) % 32,
		};
	}
	vm->interpreter = memory_word(m, queue + at[HS_QUEUE_BUFFER]);
	vm->interpreter_end = vm->interpreter + memory_number(m, queue + at[HS_QUEUE_END], 4);
	vm->call_stub_return = memory_word(m, at[HS_CALL_STUB_RETURN]);
}

static bool require(struct hotspot *vm, enum hotspot_key key)
{
	if (vm->at[key] == HOTSPOT_ABSENT)
		snprintf(vm->lacks, sizeof(vm->lacks), "%.*s", (int)strcspn(names[key], " "),
			 names[key]);
	return vm->at[key] != HOTSPOT_ABSENT;
}

static bool has_all(struct hotspot *vm)
{
	for (size_t key = 0; key < HS_FIRST_OPTIONAL; key++)
		if (!require(vm, key))
			return false;
	if (vm->at[HS_NM_IMMUTABLE] == HOTSPOT_ABSENT)
		return require(vm, HS_NM_PCS_END) && require(vm, HS_NM_METADATA);
	return require(vm, HS_NM_IMMUTABLE_SIZE) &&
	       (vm->at[HS_BLOB_MUTABLE] == HOTSPOT_ABSENT ? require(vm, HS_NM_METADATA) :
							    require(vm, HS_BLOB_RELOCATIONS));
}

enum hotspot_state hotspot_attach(struct hotspot *vm, struct memory *m, uint64_t base)
{
	*vm = (struct hotspot){ 0 };
	memset(vm->at, 0xff, sizeof(vm->at));
	if (!memory_symbol(m, base, "gHotSpotVMStructs"))
		return memory_symbol(m, base, "JNI_CreateJavaVM") ? HOTSPOT_UNKNOWN :
								    HOTSPOT_STARTING;
	if (!read_members(vm, m, base) || vm->at[HS_NR_THREADS] == HOTSPOT_ABSENT)
		return HOTSPOT_STARTING;
	/* The second thread is made by Java code, so the interpreter and the stubs are there. */
	if ((int32_t)memory_number(m, vm->at[HS_NR_THREADS], 4) < 2)
		return HOTSPOT_STARTING;
	/* What was read before that may since have been set. */
	if (m->pages)
		map_free_all(m->pages);

	read_sizes(vm, m, base);
	vm->major = memory_number(m, vm->at[HS_MAJOR], 4);
	memory_string(m, vm->release, sizeof(vm->release), memory_word(m, vm->at[HS_RELEASE]));
	if (vm->major < HOTSPOT_OLDEST || !has_all(vm))
		return HOTSPOT_UNKNOWN;
	read_flags(vm, m);
	read_code_cache(vm, m);
	hotspot_find_fields(vm, m);
	return HOTSPOT_READY;
}
