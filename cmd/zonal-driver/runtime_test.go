package main

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestRuntimeVariablesWinOverTheDefaults(t *testing.T) {
	const givenPercent, givenThreads = 200, 3
	defer debug.SetGCPercent(debug.SetGCPercent(givenPercent))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range []struct {
		mode             mode
		gogc, gomaxprocs string
		percent, threads int
	}{
		{controllerMode, "", "", gcPercent, controllerThreads},
		{controllerMode, "200", "", givenPercent, controllerThreads},
		{controllerMode, "", "3", gcPercent, givenThreads},
		{nodeMode, "", "", gcPercent, givenThreads},
	} {
		t.Setenv("GOGC", c.gogc)
		t.Setenv("GOMAXPROCS", c.gomaxprocs)
		runtime.GOMAXPROCS(givenThreads)
		tuneRuntime(c.mode)
		if percent, threads := debug.SetGCPercent(givenPercent), runtime.GOMAXPROCS(0); percent != c.percent || threads != c.threads {
			t.Errorf("%+v: got %d%% and %d threads", c, percent, threads)
		}
	}
}
