package driver

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestSocketIsNeverOpenToOthersWhateverTheUmask(t *testing.T) {
	dir := shortTempDir(t)
	defer syscall.Umask(syscall.Umask(0))
	bound, err := bindPrivately(t.Context(), filepath.Join(dir, "bound.sock"))
	expectCode(t, err, codes.OK)
	defer bound.Close()
	served, err := Listen(t.Context(), filepath.Join(dir, "new", "csi.sock"))
	expectCode(t, err, codes.OK)
	defer served.Close()

	for name, want := range map[string]fs.FileMode{"bound.sock": 0o600, "new": 0o750, "new/csi.sock": 0o660} {
		info, err := os.Stat(filepath.Join(dir, name))
		expectCode(t, err, codes.OK)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has the mode %o, want %o", name, got, want)
		}
	}
}

func TestATCPEndpointMayEndInASlash(t *testing.T) {
	listener, err := Listen(t.Context(), "tcp://127.0.0.1:0/")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}
