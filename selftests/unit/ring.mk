# SPDX-License-Identifier: GPL-2.0-only

ring_test: ../../kmod/ring.c ../../kmod/ring.h $(wildcard shim/*/*.h)
ring_test: private CPPFLAGS := -isystem shim -I../../uapi $(CPPFLAGS)
