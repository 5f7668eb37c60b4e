package testbed

import (
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestStopReportsAnEarlierCrashButNotAnEarlierKill(t *testing.T) {
	crashed := testutil.Must(StartProcess(t.TempDir(), "crashed", "false"))
	<-crashed.exited
	if crashed.Kill(); crashed.Stop() == nil {
		t.Error("the crash is not reported")
	}

	killed := testutil.Must(StartProcess(t.TempDir(), "killed", "sleep", "1h"))
	killed.Kill()
	testutil.NoError(t, killed.Stop())
}
