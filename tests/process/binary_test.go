package process

import (
	"bytes"
	"os"
	"testing"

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
