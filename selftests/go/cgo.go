// SPDX-License-Identifier: GPL-2.0-only
package main

// void c_outer(int);
// void c_start_thread(void);
import "C"

func init() {
	modes["cgo"] = func() { throughC(0) }
	modes["hostile-cgo"] = func() { throughC(1) }
	modes["c-thread"] = func() { C.c_start_thread() }
}

//go:noinline
func throughC(spoilsFramePointer C.int) {
	for running() {
		C.c_outer(spoilsFramePointer)
	}
}

//export backInGo
func backInGo() C.int {
	mix(witness(3, 10))
	if running() {
		return 1
	}
	return 0
}
