package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const powerSocket = "power.sock"

// machines starts and stops the nodes, from within the control plane's namespaces.
type machines struct {
	record record

	mu      sync.Mutex
	running map[node]*machine
}

type machine struct {
	process *os.Process
	ended   chan struct{}
}

func newMachines(r record) *machines { return &machines{record: r, running: map[node]*machine{}} }

// serve boots the initial nodes, and then takes requests. It calls fail if a node ends by itself.
func (m *machines) serve(ctx context.Context, fail context.CancelCauseFunc, resetKubernetes func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.record.initialNodes() {
		if err := m.start(ctx, n, fail); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", inside.state(powerSocket))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{action}/{node}", func(w http.ResponseWriter, r *http.Request) {
		if err := m.act(ctx, r.PathValue("action"), r.PathValue("node"), fail); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	mux.HandleFunc("POST /reset", func(w http.ResponseWriter, _ *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		var err error
		for n := range m.running {
			err = errors.Join(err, m.stop(ctx, n))
		}
		if err = errors.Join(err, resetKubernetes()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	go func() { fail((&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener)) }()
	return nil
}

func (m *machines) act(ctx context.Context, action, name string, fail context.CancelCauseFunc) error {
	n, err := m.record.node(name)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch running := m.running[n] != nil; {
	case action == "start" && running:
		return ip(ctx, "link set "+n.link()+" master "+bridge)
	case action == "start":
		if err := setInstanceState(ctx, n, "running"); err != nil {
			return err
		}
		return m.start(ctx, n, fail)
	case action == "cut" && running:
		return ip(ctx, "link set "+n.link()+" nomaster")
	case action == "stop" && running:
		return m.stop(ctx, n)
	case action == "cut" || action == "stop":
		return nil
	}
	return fmt.Errorf("a node can cut, stop or start, but not %q", action)
}

func (m *machines) start(ctx context.Context, n node, fail context.CancelCauseFunc) error {
	cmd := daemon(inside.path("cluster"), machineWord, n.name())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Unshareflags: unix.CLONE_NEWNS,
	}
	cable, err := cmd.StdinPipe() // The node waits for this to close before it looks for its link.
	if err != nil {
		return err
	}
	defer cable.Close()
	if err := startLogged(cmd, inside.logs(n.name()+".log")); err != nil {
		return err
	}
	booted := &machine{process: cmd.Process, ended: make(chan struct{})}
	m.running[n] = booted
	go func() {
		err := cmd.Wait()
		close(booted.ended)
		if cmd.ProcessState.Exited() {
			fail(fmt.Errorf("%s ended (%w): see %[1]s.log", n.name(), err))
		}
	}()
	return ip(ctx, fmt.Sprintf("link add %s master %s up type veth peer name eth0 address 02:00:00:00:00:%02d netns %d",
		n.link(), bridge, n, cmd.Process.Pid))
}

// stop is a loss of power: the node's processes, mounts and loop devices go, and its files stay.
func (m *machines) stop(ctx context.Context, n node) error {
	stopping := m.running[n]
	if err := errors.Join(ip(ctx, "link delete "+n.link()), stopping.process.Kill()); err != nil {
		return err
	}
	<-stopping.ended
	delete(m.running, n)
	return errors.Join(unbindNodeLoops(inside, m.record, n), removeCgroups(ctx, m.record.Cgroups, n.name()), setInstanceState(ctx, n, "stopped"))
}

// setInstanceState tells the simulator what DescribeInstances is to say of a node.
func setInstanceState(ctx context.Context, n node, state string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "http://"+ec2Address+"/sim/instances/"+n.instance()+"/state/"+state, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return err
	}
	return refusalIn(response)
}

// askControlPlane is the client of serve.
func askControlPlane(ctx context.Context, layout folders, path string) error {
	if os.Chdir(layout.state()) != nil { // The full path may be too long for a socket.
		return errNotRunning
	}
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", powerSocket)
	}}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://cluster/"+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%w (%w)", errNotRunning, err)
	}
	return refusalIn(response)
}

// refusalIn closes a response, and returns its text as an error unless its status is OK.
func refusalIn(response *http.Response) error {
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(answer)))
	}
	return nil
}
