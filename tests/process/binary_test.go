package process

import (
	"bytes"
	"os"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

// One stray use of the SDK's client as a value brings in all of its actions, and 10 MiB of memory.
func TestBinaryHoldsOnlyTheEC2ActionsThatItCalls(t *testing.T) {
	binary, err := os.ReadFile(testbed.Binary("zonal-driver"))
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range map[string]bool{"AttachVolume": true, "RunInstances": false} {
		if got := bytes.Contains(binary, []byte("service/ec2.(*Client)."+method)); got != want {
			t.Errorf("%s is linked: %v", method, got)
		}
	}
}

// One use of text/template, or of reflection by a method's name, adds 4 MiB of methods that nothing calls.
func TestBinaryHoldsOnlyTheMethodsThatItCanCall(t *testing.T) {
	binary, err := os.ReadFile(testbed.Binary("zonal-driver"))
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range map[string]bool{"Unix": true, "ISOWeek": false} {
		if got := bytes.Contains(binary, []byte("time.Time."+method)); got != want {
			t.Errorf("%s is linked: %v; go build -ldflags=-dumpdep marks the cause as ReflectMethod", method, got)
		}
	}
}
