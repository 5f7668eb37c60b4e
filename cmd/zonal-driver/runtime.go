package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	// gcPercent trades CPU time for lower peak memory. The driver mostly waits for EC2.
	gcPercent = 55
	// controllerThreads can serve far more calls than EC2's rate limits allow. A second thread would mostly be woken
	// to find no work, which adds about a fifth to the CPU time.
	controllerThreads = 1
	// controllerTimerSlack is how late the kernel may wake a thread. Each time that there is work, the Go runtime's
	// monitor thread otherwise polls every 20 µs, which takes about a tenth of the CPU time.
	controllerTimerSlack = 2 * time.Millisecond
)

// tuneRuntime sets the Go runtime's defaults. Its own environment variables win.
func tuneRuntime(m mode) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if m != controllerMode {
		return
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(controllerThreads)
	}
	// This fails in a build with cgo, which then only uses more CPU time.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(controllerTimerSlack), 0)
}
