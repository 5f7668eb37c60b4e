package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// daemons are programs of the control plane that are killed together.
type daemons struct {
	// fail is called if one ends by itself.
	fail context.CancelCauseFunc

	mu    sync.Mutex
	kills []func()
}

func (d *daemons) start(name string, args ...string) func() error {
	return func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		cmd, name := daemon(name, args...), filepath.Base(name)
		if err := startLogged(cmd, inside.logs(name+".log")); err != nil {
			return err
		}
		var killed atomic.Bool
		var running sync.WaitGroup
		running.Go(func() {
			if err := cmd.Wait(); !killed.Load() {
				d.fail(fmt.Errorf("%s ended (%w): see %[1]s.log", name, err))
			}
		})
		d.kills = append(d.kills, func() {
			killed.Store(true)
			_ = cmd.Process.Kill() // It fails only if the process has ended.
			running.Wait()
		})
		return nil
	}
}

// kill ends the newest first, since a daemon may end by itself without one that it needs.
func (d *daemons) kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, kill := range slices.Backward(d.kills) {
		kill()
	}
	d.kills = nil
}
