package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

func TestImageHoldsWhatTheManifestsRunAndItsLicences(t *testing.T) {
	sandbox.NeedTools(t, "dpkg-query") // The image is gathered only on Debian and Ubuntu.
	// The script only copies a program, so text can stand in for it.
	program := func(name string) string {
		dir := t.TempDir()
		for file, text := range map[string]string{name: name, "THIRD-PARTY": "licences of " + name} {
			testutil.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		}
		return filepath.Join(dir, name)
	}
	root := filepath.Join(t.TempDir(), "root")
	if output, err := exec.CommandContext(t.Context(), "../../hack/rootfs.sh", program("driver"), root, program("manager")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	o := kustomized(t, withManager())
	manager := container(t, o.controller(t), "manager").Command[0]
	hook := container(t, o.node(t), "ebs-plugin").Lifecycle.PreStop.Exec.Command[0]
	for file, want := range map[string]string{
		manager: "manager", "/usr/share/doc/zonal-manager/THIRD-PARTY": "licences of manager",
		hook: "driver", "/usr/share/doc/zonal/THIRD-PARTY": "licences of driver",
	} {
		equal(t, testutil.ReadFile(t, root+file), want)
	}
	equal(t, testutil.Must(os.Stat(root+manager)).Mode(), 0o755)
}
