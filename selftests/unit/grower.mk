# SPDX-License-Identifier: GPL-2.0-only
#
# libkprof's reader as a later release might have it: every structure has gained a member.

GROWN := ../../build/grown
GROWN_LIB := check.c error.c input.c widen.c
GROWING := header|sample|wait|waker|lost|thread|checkpoint|task|cgroup|mapping|maps|file|forget
GROWING := $(GROWING)|info|object|frame|function|name|stack|resolved_[a-z]+|throttle|note

TEST_GEN_FILES += ../../build/grower

# In a NOTE, the new member is the offset of a string.
../../build/grower: grower.c grower.mk $(wildcard $(CTL)/lib/*.[ch] ../../uapi/*.h)
	mkdir -p $(GROWN)
	cp $(CTL)/lib/*.[ch] ../../uapi/*.h $(GROWN)
	sed -Ei '/^struct kprof_($(GROWING)) \{/,/^\};/ s/^\};/__u32 grown[3]; };/' $(GROWN)/kprof*.h
	sed -i 's/STRING(note, text_offset)/&, STRING(note, grown[0])/' $(GROWN)/check.c
	$(CC) -D_GNU_SOURCE -I$(GROWN) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $< \
		$(addprefix $(GROWN)/,$(GROWN_LIB)) -lzstd -o $@
