# SPDX-License-Identifier: GPL-2.0-only

PACKAGES += libisal libprotobuf-c
SOURCES += $(O)/output/pprof.pb-c.c
GENERATED += $(O)/output/pprof.pb-c.h

$(O)/output/%.pb-c.c $(O)/output/%.pb-c.h: output/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=output --c_out=$(@D) $<
