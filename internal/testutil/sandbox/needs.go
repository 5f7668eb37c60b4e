package sandbox

import (
	"os"
	"os/exec"
	"testing"
)

// Skipper is the part of testing.TB that Need uses.
type Skipper interface {
	Helper()
	Skipf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Inside reports whether Enter has put this process in namespaces of its own.
func Inside() bool { return os.Getenv(insideVariable) != "" && os.Getpid() == 1 }

// Need skips a test that lacks the namespaces or one of the named tools. In CI it fails it instead.
// With -short it always skips, so that make test-unit is the same for root.
func Need(t Skipper, tools ...string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("needs real devices, which -short leaves out")
	}
	if !Inside() {
		Lacks(t, "root, for loop devices in a private mount namespace")
	}
	NeedTools(t, tools...)
}

// NeedTools is Need for a test that uses no devices.
func NeedTools(t Skipper, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			Lacks(t, tool+" on PATH")
		}
	}
}

// Lacks skips a test that cannot run here. In CI, where a skip would go unseen, it fails the test.
func Lacks(t Skipper, what string) {
	t.Helper()
	giveUp := t.Skipf
	if os.Getenv("CI") != "" {
		giveUp = t.Fatalf
	}
	giveUp("needs %s", what)
}
