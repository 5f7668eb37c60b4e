package process

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// One stray use of the SDK's client as a value brings in all of its actions, and 10 MiB of memory.
func TestBinaryHoldsOnlyTheEC2ActionsThatItCalls(t *testing.T) {
	expectLinked(t, "service/ec2.(*Client).", map[string]bool{"AttachVolume": true, "RunInstances": false})
}

// One use of text/template, or of reflection by a method's name, adds 4 MiB of methods that nothing calls.
// go build -ldflags=-dumpdep marks the cause as ReflectMethod.
func TestBinaryHoldsOnlyTheMethodsThatItCanCall(t *testing.T) {
	expectLinked(t, "time.Time.", map[string]bool{"Unix": true, "ISOWeek": false})
}

// The node keeps the usual slack, since mount, mkfs and its other tools would inherit a greater one.
func TestOnlyTheControllerRaisesItsTimerSlack(t *testing.T) {
	sandbox.Need(t) // Only root may read another process's slack.
	slackOf := func(pid int) string {
		nanoseconds, err := os.ReadFile(fmt.Sprintf("/proc/%d/timerslack_ns", pid))
		testutil.NoError(t, err)
		return strings.TrimSpace(string(nanoseconds))
	}
	h := newHarness(t)
	threads, err := procfs.AllThreads(h.plugin(zoneA, nil, "controller").PID())
	testutil.NoError(t, err)
	for _, thread := range threads {
		if got := slackOf(thread.PID); got != "2000000" {
			t.Errorf("a thread of the controller has a slack of %s ns", got)
		}
	}
	for _, mode := range []string{"node", "all"} {
		if got, want := slackOf(h.plugin(zoneA, nil, mode).PID()), slackOf(os.Getpid()); got != want {
			t.Errorf("%s: the slack is %s ns, want %s", mode, got, want)
		}
	}
}

func expectLinked(t *testing.T, receiver string, methods map[string]bool) {
	t.Helper()
	binary, err := os.ReadFile(testbed.Binary("zonal-driver"))
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range methods {
		if got := bytes.Contains(binary, []byte(receiver+method)); got != want {
			t.Errorf("%s is linked: %v", method, got)
		}
	}
}
