package nvme

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestCommandHasTheKernelsLayout(t *testing.T) {
	var c adminCommand
	got := [...]uintptr{unsafe.Offsetof(c.namespace), unsafe.Offsetof(c.address), unsafe.Offsetof(c.length), unsafe.Offsetof(c.dword10), unsafe.Sizeof(c)}
	if want := [...]uintptr{4, 24, 36, 40, adminIoctl >> 16 & 0x3FFF}; got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestFileThatIsNoNVMeDiskIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := readPage(path); !errors.Is(err, unix.ENOTTY) {
		t.Fatalf("got %v", err)
	}
}
