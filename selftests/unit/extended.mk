# SPDX-License-Identifier: GPL-2.0-only
#
# A profctl with one more row in the table of dimensions, which also sorts pprof's samples as if
# every profile were huge. The two edited files take the place of the archive's.

EXTENDED := ../../build/extended

TEST_GEN_FILES += ../../build/profctl-extended

../../build/profctl-extended: extended.mk extended.h $(CTL)/cmd/main.c $(ARCHIVE)
	mkdir -p $(EXTENDED)
	sed 's/^\t{ 0 },$$/EXTRA_DIMENSION, &/' $(CTL)/profile/dimension.c >$(EXTENDED)/dimension.c
	sed 's/^#define SORT_ABOVE.*/#define SORT_ABOVE 0/' $(CTL)/profile/finish.c >$(EXTENDED)/finish.c
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -include extended.h -c $(EXTENDED)/dimension.c \
		-o $(EXTENDED)/dimension.o
	$(CC) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -DKPROF_VERSION='"0"' $(CTL)/cmd/main.c \
		$(EXTENDED)/dimension.o $(EXTENDED)/finish.c $(ARCHIVE) $(LDLIBS) -o $@
