package mounter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cause"
)

// outputKept is how much of the end of a tool's output goes into an error.
const outputKept = 600

// toolResult is how a command ended. Its status is -1 if a signal ended it.
type toolResult struct {
	name   string
	status int
	output string
}

func (r toolResult) String() string {
	ending := fmt.Sprintf("exited with status %d", r.status)
	if r.status < 0 {
		ending = "was killed, perhaps for lack of memory"
	}
	return fmt.Sprintf("%s %s: %s", r.name, ending, oneLine(r.output))
}

func oneLine(output string) string {
	line := strings.Join(strings.Fields(output), " ")
	return strings.ToValidUTF8(line[max(len(line)-outputKept, 0):], "")
}

// run runs a tool to its end, even if the caller leaves. A long check would otherwise never finish,
// and an interrupted resize can ruin a filesystem.
func run(ctx context.Context, name string, args ...string) (toolResult, error) {
	klog.V(4).InfoS("Running", "command", name, "args", args)
	return runUnlogged(ctx, name, args...)
}

func runUnlogged(ctx context.Context, name string, args ...string) (toolResult, error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), name, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return toolResult{}, cause.Errorf(ErrPrecondition, "cannot run %s: %v; install it beside the node plugin", name, err)
	}
	return toolResult{name: name, status: cmd.ProcessState.ExitCode(), output: string(output)}, nil
}

// withToolSlot runs work once fewer than MaxTools heavy tools are running.
func (m *Mounter) withToolSlot(ctx context.Context, work func() error) error {
	if err := m.tools.Acquire(ctx, 1); err != nil {
		return cause.Errorf(ErrUnavailable, "time ran out while other volumes were being formatted or checked; retry")
	}
	defer m.tools.Release(1)
	return work()
}

// signature is what blkid makes of a device.
type signature struct {
	filesystem     Filesystem
	partitionTable string
}

func (s signature) String() string {
	if s.filesystem == "" {
		return "a " + s.partitionTable + " partition table"
	}
	return string(s.filesystem)
}

// signatureOf asks blkid. The zero signature proves nothing: blkid also finds none when reads fail.
func signatureOf(ctx context.Context, dev device) (signature, error) {
	const nothingFound, ambivalent = 2, 8
	result, err := run(ctx, "blkid", "-p", "-s", "TYPE", "-s", "PTTYPE", "-o", "export", dev.path)
	switch {
	case err != nil || result.status == nothingFound:
		return signature{}, err
	case result.status == ambivalent:
		return signature{}, cause.Errorf(ErrPrecondition,
			"%s holds more than one signature, and was left as it is: list them with `wipefs %s`, and erase the stale one", dev.path, dev.path)
	case result.status != 0:
		return signature{}, cause.Errorf(ErrUnavailable, "cannot probe %s: %v", dev.path, result)
	}
	var found signature
	for line := range strings.Lines(result.output) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "TYPE":
			found.filesystem = Filesystem(value)
		case "PTTYPE":
			found.partitionTable = value
		}
	}
	return found, nil
}

// checkExt makes the repairs that need no person. force checks a filesystem that claims to be clean.
func (m *Mounter) checkExt(ctx context.Context, dev device, force bool) error {
	const uncorrected = 4 // Lower statuses mean clean or repaired.
	args := []string{"-p", dev.path}
	if force {
		args = append([]string{"-f"}, args...)
	}
	return m.withToolSlot(ctx, func() error {
		result, err := run(ctx, "e2fsck", args...)
		switch {
		case err != nil:
			return err
		case result.status > 0 && result.status&uncorrected != 0:
			return cause.Errorf(ErrPrecondition, "the filesystem on %s needs repair: take a snapshot, then run `e2fsck -f %s` (%v)",
				dev.path, dev.path, result)
		case result.status < 0 || result.status > uncorrected:
			return cause.Errorf(ErrUnavailable, "the check of %s did not finish (%v); retry", dev.path, result)
		case result.status != 0:
			klog.InfoS("Repaired the filesystem", "device", dev.path, "output", oneLine(result.output))
		}
		return nil
	})
}
