# SPDX-License-Identifier: GPL-2.0-only
#
# Builds profctl, libkprof and the examples.
#
#   O=DIR                        build there, profctl too; by default in build/, with ./profctl
#   WITH_CURL=0, WITH_CURSES=0   leave out --push, and top's screen
#   SANITIZE=1, WERROR=1         ASan and UBSan; warnings are errors
#   PREFIX, LIBDIR, DESTDIR      for "install"
#
# A */*.mk may add to SOURCES (paths under $(O) for generated ones), GENERATED (files that must
# exist before anything is compiled), PACKAGES (pkg-config names) and LIBS.

VERSION := 0.1.0
SONAME := libkprof.so.1

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WITH_CURL ?= 1
WITH_CURSES ?= 1

ifeq ($(origin O),command line)
PROFCTL := $(O)/profctl
else
O := build
PROFCTL := profctl
endif

LIB_PACKAGES := libnl-genl-3.0 libzstd
PACKAGES := $(LIB_PACKAGES) libdw libelf zlib jansson
LIBS := -liberty -lm -pthread
DEFINES := -D_GNU_SOURCE -DKPROF_VERSION=\"$(VERSION)\"
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wformat=2 -Wno-format-nonliteral

# libcurl is loaded on --push alone: linking its many dependencies would slow every start.
ifeq ($(WITH_CURL),1)
DEFINES += -DHAVE_CURL
HEADER_PACKAGES += libcurl
endif
ifeq ($(WITH_CURSES),1)
DEFINES += -DHAVE_CURSES
PACKAGES += ncursesw
endif
ifeq ($(SANITIZE),1)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
endif
ifeq ($(WERROR),1)
WARNINGS += -Werror
endif

# A folder may include only those before it, and lib/ comes first. "make lint" checks that.
FOLDERS := util symbols cgroup resolve profile explain output capture recorder sink cmd

sources_in = $(wildcard $(foreach dir,$1,$(dir)/*.c $(dir)/*/*.c))
LIB_SOURCES := $(call sources_in,lib)
SOURCES := $(filter-out cmd/main.c,$(call sources_in,$(FOLDERS)))
GENERATED :=

.DEFAULT_GOAL := all
include $(wildcard */*.mk)

objects_of = $(patsubst %.c,$(O)/%.o,$(patsubst $(O)/%,%,$1))
LIB_OBJECTS := $(call objects_of,$(LIB_SOURCES))
OBJECTS := $(call objects_of,$(SOURCES))
EXAMPLES := $(patsubst %.c,$(O)/%,$(wildcard examples/*.c))
ALL_OBJECTS := $(LIB_OBJECTS) $(OBJECTS) $(O)/cmd/main.o $(EXAMPLES:=.o)

INCLUDES := -I. -I../uapi -Ilib -I$(O) \
	$(shell $(PKG_CONFIG) --cflags $(PACKAGES) $(HEADER_PACKAGES))
LIB_LIBS := $(shell $(PKG_CONFIG) --libs $(LIB_PACKAGES))
ALL_LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(LIBS)
COMPILE := $(CC) -std=gnu11 $(DEFINES) $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(SANITIZERS) $(CFLAGS)
LINK := $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS)

# Rewrites the target only if its text would change, so that what depends on it is then rebuilt.
remember = mkdir -p $(@D); printf '%s\n' '$(subst ','\'',$1)' >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

all: $(PROFCTL) $(O)/libkprof.a $(O)/$(SONAME) $(O)/kprof.pc $(EXAMPLES)

$(O)/flags: FORCE
	@$(call remember,$(COMPILE) $(LINK))

$(O)/objects: FORCE
	@$(call remember,$(OBJECTS) $(LIB_OBJECTS))

$(O)/paths: FORCE
	@$(call remember,$(PREFIX) $(LIBDIR))

$(LIB_OBJECTS): PIC := -fPIC

$(O)/%.o: %.c $(O)/flags | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) $(PIC) -MMD -MP -c $< -o $@

$(O)/%.o: $(O)/%.c $(O)/flags | $(GENERATED)
	$(COMPILE) -MMD -MP -c $< -o $@

$(O)/libprofctl.a: $(OBJECTS) $(LIB_OBJECTS)
$(O)/libkprof.a: $(LIB_OBJECTS)

# With "q", files of one name from two directories are both kept.
$(O)/libprofctl.a $(O)/libkprof.a: $(O)/objects
	$(RM) $@
	$(AR) qcs $@ $(filter %.o,$^)

$(PROFCTL): $(O)/cmd/main.o $(O)/libprofctl.a
	$(LINK) $< -Wl,--whole-archive $(O)/libprofctl.a -Wl,--no-whole-archive $(ALL_LIBS) -o $@

$(O)/$(SONAME): $(LIB_OBJECTS) lib/libkprof.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,lib/libkprof.map \
		$(LIB_OBJECTS) $(LIB_LIBS) -o $@
	ln -sf $(SONAME) $(O)/libkprof.so

$(O)/kprof.pc: lib/kprof.pc.in $(O)/paths
	sed -e '/^#/d; s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' $< >$@

$(EXAMPLES): %: %.o $(O)/libkprof.a
	$(LINK) $^ -Wl,--as-needed $(LIB_LIBS) -o $@

# For "make lint". A stamp depends on its object, and so on the headers.
TIDY := $(filter-out $(O)/%,$(LIB_SOURCES) $(SOURCES)) cmd/main.c $(wildcard examples/*.c)
# By default the analyser explores nine times as far in each function, and takes minutes more.
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=25000

tidy: $(TIDY:%.c=$(O)/%.tidy)

$(O)/%.tidy: %.c $(O)/%.o ../.clang-tidy
	clang-tidy --quiet $< -- -std=gnu11 $(DEFINES) $(INCLUDES) $(CPPFLAGS) $(TIDY_FLAGS) \
		>$@ 2>&1 || { cat $@ >&2; false; }

# What a program that links libprofctl.a needs.
print-libs:
	@echo $(SANITIZERS) $(ALL_LIBS)

install: all
	install -D $(PROFCTL) $(DESTDIR)$(PREFIX)/bin/profctl
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(O)/libkprof.a $(O)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libkprof.so
	install -D -m 644 -t $(DESTDIR)$(LIBDIR)/pkgconfig $(O)/kprof.pc
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/kprof ../uapi/*.h $(wildcard lib/*kprof*.h)
	for page in $(wildcard man/*.[1-8]); do \
		install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man$${page##*.} $$page || exit; \
	done
	for script in $(wildcard completion/*); do \
		install -D -m 644 $$script \
			$(DESTDIR)$(PREFIX)/share/bash-completion/completions/$$(basename $$script .bash) || exit; \
	done

clean:
	$(RM) -r $(O) $(PROFCTL)

-include $(ALL_OBJECTS:.o=.d)

.PHONY: all tidy print-libs install clean FORCE
.DELETE_ON_ERROR:
