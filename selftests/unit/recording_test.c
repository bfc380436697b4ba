// SPDX-License-Identifier: GPL-2.0-only
/* Properties of the recording format, on seeded streams. KPROF_SEED chooses others. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "lib/kprof_recording.h"
#include "util/array.h"

#include <cmocka.h>

#define UNKNOWN_TYPE 9999

struct bytes {
	ARRAY(char) all;
};

/* A place where a file may end cleanly, and how much of the stream precedes it. */
struct seam {
	size_t at, plain;
};

struct sample {
	struct bytes plain, packed;

	ARRAY(struct seam) records, frames;
};

static unsigned int seed;

static size_t below(size_t limit)
{
	return rand_r(&seed) % limit;
}

static void *add_record(struct bytes *bytes, int type, size_t size)
{
	struct kprof_record *rec;

	array_resize(&bytes->all, bytes->all.n + size);
	rec = (void *)(bytes->all.v + bytes->all.n - size);
	*rec = (struct kprof_record){ .type = type, .size = size };
	return rec;
}

static struct kprof_header *add_header(struct bytes *bytes)
{
	struct kprof_header *header = add_record(bytes, KPROF_RECORD_HEADER, sizeof(*header));

	memcpy(header->magic, KPROF_MAGIC, sizeof(header->magic));
	header->version = KPROF_ABI_VERSION;
	return header;
}

static void add_random(struct bytes *bytes, size_t largest)
{
	size_t words = below(largest / 8), size = 8 + 8 * words;
	struct kprof_trace *trace;
	char *noise;

	if (size > sizeof(struct kprof_sample) && below(2)) {
		trace = add_record(bytes, KPROF_RECORD_SAMPLE, size);
		trace->data_offset = sizeof(struct kprof_sample);
		trace->copy_size = size - trace->data_offset;
		trace->time = below(RAND_MAX);
		return;
	}
	noise = add_record(bytes, UNKNOWN_TYPE, size);
	for (size_t i = 8; i < size; i++)
		noise[i] = below(256);
}

static void make_sample(struct sample *sample, size_t nr_records, size_t largest, size_t per_frame)
{
	int fd = memfd_create("sample", 0);
	struct kprof_output *out = kprof_output_open(fd, NULL);

	*sample = (struct sample){ 0 };
	for (size_t i = 0; i < nr_records; i++) {
		size_t start = sample->plain.all.n, written = kprof_output_position(out), end;

		if (!i || !below(50))
			add_header(&sample->plain);
		else
			add_random(&sample->plain, largest);
		end = sample->plain.all.n;
		*array_push(&sample->records) = (struct seam){ end, end };
		assert_int_equal(kprof_output_write(out, (void *)(sample->plain.all.v + start),
						    NULL),
				 0);
		/* A record that does not fit ends the frame before it. */
		if (kprof_output_position(out) > written)
			*array_push(&sample->frames) = (struct seam){ kprof_output_position(out),
								      start };
		if (!below(per_frame) || i == nr_records - 1) {
			assert_int_equal(kprof_output_flush(out, NULL), 0);
			*array_push(&sample->frames) = (struct seam){ kprof_output_position(out),
								      end };
		}
	}
	assert_int_equal(kprof_output_close(out, NULL), 0);
	array_resize(&sample->packed.all, lseek(fd, 0, SEEK_END));
	assert_int_equal(pread(fd, sample->packed.all.v, sample->packed.all.n, 0),
			 sample->packed.all.n);
	close(fd);
}

static void free_sample(struct sample *sample)
{
	array_free(&sample->plain.all);
	array_free(&sample->packed.all);
	array_free(&sample->records);
	array_free(&sample->frames);
}

/* Reads a file of these bytes. Returns 0 or the error's code, and the records in got. */
static int read_back(const void *file, size_t size, struct bytes *got)
{
	int fd = memfd_create("file", 0), ret;
	struct kprof_input *in = kprof_input_open(fd, NULL);
	const struct kprof_record *rec;
	struct kprof_error err;

	assert_int_equal(pwrite(fd, file, size, 0), size);
	got->all.n = 0;
	while ((ret = kprof_input_next(in, &rec, &err)) > 0)
		array_append(&got->all, (const char *)rec, rec->size);
	assert_int_equal(kprof_input_next(in, &rec, &err), ret);
	kprof_input_close(in);
	close(fd);
	return ret ? err.code : 0;
}

static void assert_prefix(const struct bytes *got, const struct bytes *plain, size_t at_least)
{
	assert_in_range(got->all.n, at_least, plain->all.n);
	assert_true(!got->all.n || !memcmp(got->all.v, plain->all.v, got->all.n));
}

static void what_is_written_is_read(void **state)
{
	struct bytes got = { 0 }, joined = { 0 }, thrice = { 0 };
	struct sample s;

	make_sample(&s, 100, KPROF_MAX_RECORD, 8);
	array_append(&joined.all, s.packed.all.v, s.packed.all.n);
	array_append(&joined.all, s.plain.all.v, s.plain.all.n);
	array_append(&joined.all, s.packed.all.v, s.packed.all.n);
	for (int i = 0; i < 3; i++)
		array_append(&thrice.all, s.plain.all.v, s.plain.all.n);
	assert_int_equal(read_back(joined.all.v, joined.all.n, &got), 0);
	assert_prefix(&got, &thrice, thrice.all.n);

	/* zstd itself reads ours; and we read its, whose one frame is longer than any buffer. */
	assert_int_equal(ZSTD_decompress(got.all.v, got.all.n, s.packed.all.v, s.packed.all.n),
			 s.plain.all.n);
	assert_memory_equal(got.all.v, s.plain.all.v, s.plain.all.n);
	joined.all.n = ZSTD_compress(joined.all.v, joined.all.n, s.plain.all.v, s.plain.all.n, 3);
	assert_int_equal(read_back(joined.all.v, joined.all.n, &got), 0);
	assert_prefix(&got, &s.plain, s.plain.all.n);

	array_free(&got.all);
	array_free(&joined.all);
	array_free(&thrice.all);
	free_sample(&s);
}

static void cut_everywhere(const struct bytes *file, const struct bytes *plain,
			   const struct seam *seams)
{
	struct bytes got = { 0 };
	size_t safe = 0;

	for (size_t cut = 1; cut <= file->all.n; cut++) {
		bool clean = cut == seams->at;

		if (clean)
			safe = seams++->plain;
		assert_int_equal(read_back(file->all.v, cut, &got), clean ? 0 : EPIPE);
		assert_prefix(&got, plain, safe);
	}
	array_free(&got.all);
}

static void every_cut_gives_all_before_it(void **state)
{
	struct sample s;

	make_sample(&s, 40, 200, 8);
	cut_everywhere(&s.plain, &s.plain, s.records.v);
	cut_everywhere(&s.packed, &s.plain, s.frames.v);
	free_sample(&s);
}

/* Flips a bit in each step of the file. What is returned must be right, or be taken back. */
static size_t flip_bits(struct bytes *file, const struct bytes *plain, const struct seam *frames,
			size_t step)
{
	size_t safe = 0, taken_back = 0;
	struct bytes got = { 0 };

	for (size_t at = 0; at < file->all.n; at += 1 + below(step)) {
		int bit = 1 << below(8), code;

		while (at >= frames->at)
			safe = frames++->plain;
		file->all.v[at] ^= bit;
		code = read_back(file->all.v, file->all.n, &got);
		file->all.v[at] ^= bit;
		if (code == ENOTRECOVERABLE)
			taken_back++;
		else
			assert_prefix(&got, plain, code ? safe : plain->all.n);
	}
	array_free(&got.all);
	return taken_back;
}

static void a_flipped_bit_is_told_or_harmless(void **state)
{
	struct sample s;

	make_sample(&s, 40, 200, 8);
	assert_int_equal(flip_bits(&s.packed, &s.plain, s.frames.v, 1), 0);
	free_sample(&s);
}

/* zstd gives out the first block of a frame long before it has seen the checksum. */
static void a_full_frame_is_checked_before_it_is_used(void **state)
{
	struct sample s;

	make_sample(&s, 200, 8000, 1000);
	assert_in_range(s.frames.v[0].plain, ZSTD_BLOCKSIZE_MAX + 1, 2 * KPROF_MAX_RECORD);
	assert_int_equal(flip_bits(&s.packed, &s.plain, s.frames.v, 4000), 0);
	free_sample(&s);
}

static void damage_in_a_long_frame_takes_all_back(void **state)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	struct bytes got = { 0 };
	struct sample s;

	make_sample(&s, 400, 8000, 1000);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	array_reserve(&s.packed.all, ZSTD_compressBound(s.plain.all.n));
	s.packed.all.n = ZSTD_compress2(zstd, s.packed.all.v, s.packed.all.cap, s.plain.all.v,
					s.plain.all.n);
	assert_true(flip_bits(&s.packed, &s.plain, &(struct seam){ SIZE_MAX, 0 }, 16000) > 50);

	/* A cut is no reason to doubt it. */
	assert_int_equal(read_back(s.packed.all.v, s.packed.all.n - 100, &got), EPIPE);
	assert_prefix(&got, &s.plain, s.plain.all.n - ZSTD_BLOCKSIZE_MAX - 8000);
	array_free(&got.all);
	ZSTD_freeCCtx(zstd);
	free_sample(&s);
}

/* Reads it back, then starts it afresh with a header. */
static int verdict(struct bytes *file)
{
	struct bytes got = { 0 };
	int code = read_back(file->all.v, file->all.n, &got);

	array_free(&got.all);
	file->all.n = 0;
	add_header(file);
	return code;
}

static void each_bad_file_has_its_cause(void **state)
{
	struct bytes file = { 0 };
	struct kprof_trace *trace;
	struct kprof_note *note;
	struct kprof_info *info;
	struct kprof_maps *maps;

	assert_int_equal(verdict(&file), ENODATA);
	assert_int_equal(verdict(&file), 0);
	memcpy(file.all.v, "PERFILE2", 8);
	assert_int_equal(verdict(&file), EILSEQ);
	add_header(&file)->version++;
	assert_int_equal(verdict(&file), EPROTONOSUPPORT);
	info = add_record(&file, KPROF_RECORD_INFO, sizeof(*info));
	info->version = KPROF_RECORDING_VERSION + 1;
	assert_int_equal(verdict(&file), EPROTONOSUPPORT);

	add_record(&file, UNKNOWN_TYPE, KPROF_MAX_RECORD + 8);
	assert_int_equal(verdict(&file), EBADMSG);
	add_record(&file, KPROF_RECORD_THREAD, 16);
	assert_int_equal(verdict(&file), EBADMSG);
	trace = add_record(&file, KPROF_RECORD_WAIT, sizeof(struct kprof_wait) + 8);
	trace->data_offset = sizeof(struct kprof_wait);
	trace->nr_user = 2;
	assert_int_equal(verdict(&file), EBADMSG);
	note = add_record(&file, KPROF_RECORD_NOTE, sizeof(*note) + 8);
	note->text_offset = sizeof(*note);
	memset(note + 1, 'x', 8);
	assert_int_equal(verdict(&file), EBADMSG);
	maps = add_record(&file, KPROF_RECORD_MAPS, sizeof(*maps) + 64);
	maps->mappings_offset = sizeof(*maps);
	maps->mapping_size = 64;
	maps->nr_mappings = 1 << 26; /* 0 bytes, in 32 bits */
	assert_int_equal(verdict(&file), EBADMSG);
	array_free(&file.all);
}

static void a_failed_write_stays_failed(void **state)
{
	const struct kprof_record rec = { .type = UNKNOWN_TYPE, .size = sizeof(rec) };
	int fd = open("/dev/full", O_WRONLY);
	struct kprof_output *out = kprof_output_open(fd, NULL);
	struct kprof_error err;

	assert_int_equal(kprof_output_write(out, &rec, &err), 0);
	assert_int_equal(kprof_output_flush(out, &err), -1);
	assert_int_equal(kprof_output_write(out, &rec, &err), -1);
	assert_int_equal(kprof_output_close(out, &err), -1);
	assert_int_equal(err.code, ENOSPC);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(every_cut_gives_all_before_it),
		cmocka_unit_test(a_flipped_bit_is_told_or_harmless),
		cmocka_unit_test(a_full_frame_is_checked_before_it_is_used),
		cmocka_unit_test(damage_in_a_long_frame_takes_all_back),
		cmocka_unit_test(each_bad_file_has_its_cause),
		cmocka_unit_test(a_failed_write_stays_failed),
	};

	seed = strtoul(getenv("KPROF_SEED") ?: "1", NULL, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
