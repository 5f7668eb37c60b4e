package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	// waitTimeout only ends a wait that would never finish: no test passes or fails by how fast a step is.
	waitTimeout = 4 * time.Minute
	pollEvery   = 500 * time.Millisecond
	// ownerLabel holds a scenario's namespace, on the objects that live outside it.
	ownerLabel = "zonal-e2e/namespace"
)

// A scenario is one test's use of the cluster. It has a namespace of its own, and fails the test
// unless its volumes are deleted with that namespace.
type scenario struct {
	*testing.T
	*cluster
	namespace string
	// pluginFrom is the checkout whose kubectl-zonal the scenario runs.
	pluginFrom string
	diagnosed  sync.Once
	// firstFailure is repeated after the diagnosis, which is long enough to bury it.
	firstFailure atomic.Pointer[string]
}

func begin(t *testing.T) *scenario {
	t.Helper()
	s := &scenario{T: t, cluster: suite, namespace: suite.prefix + rand.String(5), pluginFrom: repository}
	s.Cleanup(s.repeatFirstFailure)
	s.stopIfInterrupted()
	_, err := s.kube.CoreV1().Namespaces().Create(s.ctx(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
	testutil.NoError(s, err)
	s.afterwards(s.tearDown)
	s.await("the service account that pods need", func() error {
		_, err := s.kube.CoreV1().ServiceAccounts(s.namespace).Get(s.ctx(), "default", metav1.GetOptions{})
		return err
	})
	return s
}

// ctx lasts through the clean-up, as the test's own does not.
func (s *scenario) ctx() context.Context { return context.WithoutCancel(s.Context()) }

// afterwards registers a clean-up. A failure is described before any clean-up destroys the evidence.
func (s *scenario) afterwards(undo func()) {
	describe := func() {
		if s.Failed() {
			s.diagnosed.Do(s.diagnose)
		}
	}
	s.Cleanup(func() {
		describe()
		defer describe()
		undo()
	})
}

// await polls until condition returns nil. After a timeout, its last error explains the failure.
func (s *scenario) await(what string, condition func() error) {
	s.Helper()
	started := time.Now()
	testutil.NoError(s, testutil.Poll(context.WithoutCancel(s.Context()), what, pollEvery, waitTimeout, func() error {
		err := condition()
		if err != nil {
			s.stopIfInterrupted()
		}
		return err
	}))
	if took := time.Since(started); took > 5*time.Second {
		s.Logf("waited %s for %s", took.Round(time.Second), what)
	}
}

func (s *scenario) stopIfInterrupted() {
	select {
	case <-s.interrupted:
		if cleaningUp := s.Context().Err() != nil; !cleaningUp {
			s.Fatal("interrupted")
		}
	default:
	}
}

func (s *scenario) tearDown() {
	defer s.deleteLeakedVolumes()
	core, now, all := s.kube.CoreV1(), metav1.DeleteOptions{}, metav1.ListOptions{}
	ours := metav1.ListOptions{LabelSelector: ownerLabel + "=" + s.namespace}
	testutil.NoError(s, errors.Join(
		core.Namespaces().Delete(s.ctx(), s.namespace, now),
		// The namespace's controller would get to these too, but seconds later.
		core.Pods(s.namespace).DeleteCollection(s.ctx(), now, all),
		core.PersistentVolumeClaims(s.namespace).DeleteCollection(s.ctx(), now, all),
		core.PersistentVolumes().DeleteCollection(s.ctx(), now, ours),
		s.kube.StorageV1().StorageClasses().DeleteCollection(s.ctx(), now, ours),
	))
	// A test that failed with the driver removed has left nobody to delete its PVs.
	if controllers, err := s.listDriverPods(s.ctx(), controller); s.Failed() && err == nil && len(controllers) == 0 {
		return
	}
	s.awaitNoPersistentVolumes()
	if !s.Failed() {
		s.await("the volumes to leave the cloud", func() error { return s.noVolumesOf(s.ctx(), s.namespace) })
	}
}

// gone turns the outcome of a Get into a condition that holds once the object is not found.
func gone[T any](_ T, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil:
		return errors.New("it is still there")
	}
	return err
}

// run returns a command's output, or an error that holds its stderr.
func (s *scenario) run(input string, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(s.ctx(), waitTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	// A command that starts a node may leave processes behind that hold its output open.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return stdout.String(), fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func (s *scenario) kubectl(input string, args ...string) (string, error) {
	return s.run(input, append([]string{"kubectl", "--kubeconfig=" + s.kubeconfig}, args...)...)
}

func (s *scenario) mustKubectl(args ...string) string {
	s.Helper()
	out, err := s.kubectl("", args...)
	testutil.NoError(s, err)
	return out
}
