// Package testutil has the small helpers that many tests share. It imports only the standard library, so the
// simulator's tests and the contract checks can use it and still share no code with the driver.
//
// Its subpackages isolate a test from the machine (sandbox), limit its processes (cgroup), run the driver
// against the simulator (testbed), and give a real API server (apiserver) or a fake one for VolumeMoves (movefake).
package testutil

import (
	"os"
	"testing"
)

// NoError stops the test if err is not nil.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns value, and panics if err is not nil. It is for setup that fails only if the test itself is wrong.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ReadFile returns a file's content, and stops the test if it cannot be read.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	NoError(t, err)
	return string(data)
}
