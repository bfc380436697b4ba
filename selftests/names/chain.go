// SPDX-License-Identifier: GPL-2.0-only
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

//go:noinline
func inner() (sum int) {
	for i := 0; i < 200000; i++ {
		sum += i
	}
	return
}

//go:noinline
func middle(ms int) {
	for start := time.Now(); time.Since(start) < time.Duration(ms)*time.Millisecond; {
		inner()
	}
}

//go:noinline
func outer(ms int) {
	middle(ms)
}

//go:noinline
func leaf() {}

//go:noinline
func framed() {
	leaf()
}

//go:noinline
func calls(ms int) {
	for start := time.Now(); time.Since(start) < time.Duration(ms)*time.Millisecond; {
		for i := 0; i < 1000; i++ {
			framed()
		}
	}
}

// The sampler steps only the first thread.
func init() {
	runtime.LockOSThread()
}

func main() {
	ms, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	if os.Args[1] == "calls" {
		calls(ms)
	} else {
		outer(ms)
	}
}
