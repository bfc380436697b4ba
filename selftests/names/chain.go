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

// The sampler steps only the first thread.
func init() {
	runtime.LockOSThread()
}

func main() {
	ms, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	outer(ms)
}
