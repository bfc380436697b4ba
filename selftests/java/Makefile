# SPDX-License-Identifier: GPL-2.0-only
#
# The workloads of the tests of Java frames. Without a compiler those tests skip.

all: build/stranger $(if $(shell command -v javac),build/Shop.class)

build/Shop.class: Shop.java
	javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -encoding UTF-8 --release 17 -d build $<

build/stranger: stranger.c
	mkdir -p build
	$(CC) -Wall -shared -fPIC $< -o build/libjvm.so
	$(CC) -Lbuild -ljvm -Wl,-rpath,'$$ORIGIN' -o $@

clean:
	$(RM) -r build

.PHONY: all clean
