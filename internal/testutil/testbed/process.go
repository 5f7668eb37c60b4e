package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 40 * time.Second
)

// Process is a child that logs to a file.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
	result  error
	killed  atomic.Bool
}

// StartProcess runs a command with the sandbox's AWS settings.
func StartProcess(dir, name string, command ...string) (*Process, error) {
	p := &Process{name: name, logPath: filepath.Join(dir, name+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd = exec.Command(command[0], command[1:]...) //nolint:noctx // Stop and Kill end it.
	p.cmd.Env = sandbox.AWSEnvironment(os.Environ())
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// In a group of its own it misses the terminal's Ctrl-C, so that we can stop things in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the %s: %w", name, err)
	}
	go func() {
		p.result = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *Process) await(ctx context.Context, ready func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !ready() {
		select {
		case <-p.exited:
			return fmt.Errorf("the %s exited (%w):\n%s", p.name, p.result, p.Log())
		case <-ctx.Done():
			return fmt.Errorf("waiting for the %s: %w", p.name, ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Log returns what the process has written so far.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logPath) // An unreadable log is an empty one.
	return string(log)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Stop sends SIGTERM, and returns an error unless the process exits with status 0, or was killed before.
func (p *Process) Stop() error {
	if p.killed.Load() {
		return nil
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // If it has exited by itself, its result says how.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
	if p.result != nil {
		return fmt.Errorf("stopping the %s: %w", p.name, p.result)
	}
	return nil
}

// Kill ends the process and the tools that it is running, as the loss of its container would.
func (p *Process) Kill() {
	if !p.Exited() {
		p.killed.Store(true)
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // It may have exited just now.
		<-p.exited
	}
}
