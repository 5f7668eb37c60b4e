package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/zonal-csi/zonal/internal/inventory"
)

const driverContainer, driverBinary = "ebs-plugin", "/bin/zonal-driver"

// Inventory asks EC2 through a controller's pod, which has every backend's credentials and a route
// there. It only reads, unless it is asked to prune, but needs the right to exec in that pod.
func (c *Cluster) Inventory(ctx context.Context, request inventory.Request) (report inventory.Report, err error) {
	input, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	pods, err := c.controllers(ctx)
	if err != nil {
		return report, fmt.Errorf("cannot find the controller: %w", err)
	}
	ask := func(ctx context.Context, pod corev1.Pod) (report inventory.Report, err error) {
		output, err := c.exec(ctx, pod, inventoryCommand(pod), input)
		if err != nil {
			return report, err
		}
		if err = json.Unmarshal(output, &report); err != nil || len(report.Volumes) < len(request.Handles) {
			return report, fmt.Errorf("pod %s returned an incomplete inventory (%v)", pod.Name, err) //nolint:errorlint // It may be nil.
		}
		return report, nil
	}
	ping := func(ctx context.Context, pod corev1.Pod) {
		_, _ = c.exec(ctx, pod, []string{driverBinary, "--version"}, nil) // An error is an answer too.
	}
	if report, err = firstReport(ctx, pods, ask, ping); err != nil {
		return report, fmt.Errorf("cannot ask EC2 through the controller: %w", err)
	}
	return report, nil
}

// A pod whose node has died looks ready for most of a minute, and an exec in it hangs. EC2 can be slow too, so a pod
// that has not replied after pingAfter is sent a command that returns at once. The other two count from then.
const (
	pingAfter   = time.Second
	nextAfter   = 2 * time.Second
	giveUpAfter = 12 * time.Second
)

// firstReport asks the pods in turn, and goes on to the next as soon as one fails or leaves a ping unanswered.
func firstReport(
	ctx context.Context, pods []corev1.Pod, ask func(context.Context, corev1.Pod) (inventory.Report, error), ping func(context.Context, corev1.Pod),
) (inventory.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		report inventory.Report
		err    error
	}
	// Nothing waits for a goroutine, since the handshake of an exec does not end with its context.
	replies, next := make(chan reply, len(pods)), make(chan struct{}, len(pods))
	try := func(pod corev1.Pod) {
		var once sync.Once
		passOn := sync.OnceFunc(func() { next <- struct{}{} })
		finish := func(r reply) {
			once.Do(func() { replies <- r })
			if r.err != nil {
				passOn()
			}
		}
		slow := time.AfterFunc(pingAfter, func() {
			defer time.AfterFunc(nextAfter, passOn).Stop()
			defer time.AfterFunc(giveUpAfter, func() {
				finish(reply{err: fmt.Errorf("pod %s/%s does not answer: its node, %s, may be down", pod.Namespace, pod.Name, pod.Spec.NodeName)})
			}).Stop()
			ping(ctx, pod)
		})
		defer slow.Stop()
		report, err := ask(ctx, pod)
		finish(reply{report, err})
	}

	if len(pods) == 0 {
		return inventory.Report{}, errors.New("no pod with the label app=ebs-csi-controller is running")
	}
	go try(pods[0])
	for asked, failed := 1, 0; ; {
		select {
		case <-ctx.Done():
			return inventory.Report{}, ctx.Err()
		case <-next:
			if asked < len(pods) {
				go try(pods[asked])
				asked++
			}
		case r := <-replies:
			if failed++; r.err == nil || failed == len(pods) {
				return r.report, r.err
			}
		}
	}
}

// inventoryCommand carries over the controller's flags that say which volumes are its own.
func inventoryCommand(pod corev1.Pod) []string {
	command := []string{driverBinary, "inventory"}
	for _, container := range pod.Spec.Containers {
		args := slices.Concat(container.Command, container.Args)
		for i, arg := range args {
			name, _, joined := strings.Cut(arg, "=")
			if container.Name != driverContainer || !slices.Contains([]string{"--backends-file", "--k8s-tag-cluster-id", "--metadata-sources"}, name) {
				continue
			}
			if command = append(command, arg); !joined && i+1 < len(args) {
				command = append(command, args[i+1])
			}
		}
	}
	return command
}

func (c *Cluster) exec(ctx context.Context, pod corev1.Pod, command []string, input []byte) ([]byte, error) {
	target := c.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: driverContainer, Command: command, Stdin: true, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, target.String())
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr}); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err() // The streams may still be writing.
		}
		if refused, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
			err = refused.Cause // It has no Unwrap, and a caller asks whether the exec was forbidden.
		}
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("exec in pod %s/%s: %w %s", pod.Namespace, pod.Name, err, lines[len(lines)-1])
	}
	return stdout.Bytes(), nil
}

// BackendErrors returns an error for each backend that could not be read, so that an incomplete list fails the command.
func BackendErrors(report inventory.Report) (err error) {
	for _, b := range report.Backends {
		if b.Error != "" {
			err = errors.Join(err, fmt.Errorf("backend %s could not be read, so the list is incomplete: %s", b.Name, b.Error))
		}
	}
	return err
}
