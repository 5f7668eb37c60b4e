package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// gcPercent trades CPU time for lower peak memory. The driver mostly waits for EC2.
	gcPercent = 55
	// controllerThreads can serve far more calls than EC2's rate limits allow. A second thread would mostly be woken
	// to find no work, which adds about a fifth to the CPU time.
	controllerThreads = 1
)

// tuneRuntime sets the Go runtime's defaults. Its own environment variables win.
func tuneRuntime(m mode) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if m == controllerMode && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(controllerThreads)
	}
}
