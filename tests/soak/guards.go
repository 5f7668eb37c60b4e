package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/suggest"
)

// A guard is a piece of the driver that keeps a promise, and the edit that takes it out.
type guard struct {
	file, with, without string
	keeps               []promise
}

func guards() map[string]guard {
	return map[string]guard{
		"client-token": {
			"pkg/cloud/ebs/create.go", "clientToken(call.spec.Name, call.token.Used)", "clientToken(time.Now().String(), 0)",
			[]promise{oneVolume, nothingLeft},
		},
		"ownership": {
			"internal/ownership/ownership.go", "return o.owns(resource) || (", "return true || (",
			[]promise{ownResource},
		},
		"blank-probe": {"pkg/mounter/format.go", "if data == nil {", "if data == nil || d != nil {", []promise{dataKept}},
		"detach-confirmation": {
			"pkg/cloud/ebs/detach_states.go", "s == detachInProgress && !r.mayPredateAttachment:", "s == detachInProgress, s == detachAccepted:",
			[]promise{trueSuccess},
		},
		"copy-completion": {"pkg/cloud/ebs/snapshot_copy.go", "case best.Pending:", "case best == nil:", []promise{trueSuccess}},
		"final-snapshot-completion": {
			"pkg/cloud/ebs/snapshot_final.go", "snapshot.Pending; {", "snapshot.Pending; { return nil;",
			[]promise{protected},
		},
	}
}

// expectCaught runs the campaign on a driver that lacks a guard, and fails unless it finds the harm.
func expectCaught(ctx context.Context, o options, typed string) error {
	name, err := suggest.OneOf("guard", typed, slices.Sorted(maps.Keys(guards())))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "zonal-guard-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	g := guards()[name]
	if o.driver, err = g.buildWithout(ctx, dir); err != nil {
		return err
	}
	o.logs = ""
	err = soak(ctx, o)
	if found, ok := errors.AsType[*violation](err); ok && slices.Contains(g.keeps, found.of) {
		fmt.Printf("Without %s, caught: %v\n", name, found)
		return nil
	}
	return errors.Join(fmt.Errorf("without %s, the campaign found no violation of %q", name, g.keeps), err)
}

// buildWithout leaves the checkout as it is.
func (g guard) buildWithout(ctx context.Context, dir string) (string, error) {
	source, err := os.ReadFile(g.file)
	if err != nil {
		return "", fmt.Errorf("run this in the checkout's root: %w", err)
	}
	if strings.Count(string(source), g.with) != 1 {
		return "", fmt.Errorf("%s no longer has %q once: bring this guard up to date", g.file, g.with)
	}
	edited, overlay, driver := filepath.Join(dir, "edited.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "zonal-driver")
	replacement, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{g.file: edited}})
	if err := errors.Join(err, os.WriteFile(overlay, replacement, 0o600),
		os.WriteFile(edited, []byte(strings.Replace(string(source), g.with, g.without, 1)), 0o600)); err != nil {
		return "", err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", driver, "./cmd/zonal-driver").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the driver: %w\n%s", err, output)
	}
	return driver, nil
}
