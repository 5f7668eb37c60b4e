package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zonal-csi/zonal/internal/usage"
)

const (
	maxExecs = 32
	// After stalledAfter an exec no longer counts towards maxExecs, so that the nodes of a dead zone time out together.
	stalledAfter = 2 * time.Second
	usageTimeout = 8 * time.Second
)

// These name no node, so that each is said once.
var (
	errNoNodePlugin = errors.New("no node plugin was found")
	errNodeNotReady = errors.New("the node is not ready")
	errNoAnswer     = errors.New("the node plugin does not answer")
	errOldPlugin    = errors.New("the node plugin is of a release that reports no usage")
	errBadReport    = errors.New("the node plugin's report cannot be parsed")
	errNotReported  = errors.New("no pod has the filesystem mounted, or it does not respond")
)

// Attached holds the names of PVs under the name of the node that they are attached to.
type Attached map[string][]string

// VolumeUsage is what a node reports of a volume, or else Err.
type VolumeUsage struct {
	usage.Filesystem

	Node string
	Err  error
}

// Usages are keyed by the name of the PV.
type Usages map[string]VolumeUsage

// Usage has an entry for each of the PVs. It asks their node plugins, and so needs the right to exec in those pods.
func (c *Cluster) Usage(ctx context.Context, attached Attached) Usages {
	if len(attached) == 0 {
		return nil
	}
	pods, err := c.nodePlugins(ctx)
	if err != nil {
		err = fmt.Errorf("cannot find the node plugins: %w", err)
		return usagesFrom(attached, func(string) (usage.Report, error) { return usage.Report{}, err })
	}
	return askNodes(ctx, attached, pods, func(ctx context.Context, pod corev1.Pod) ([]byte, error) {
		return c.exec(ctx, pod, []string{driverBinary, "usage"}, nil)
	})
}

type execUsage func(context.Context, corev1.Pod) ([]byte, error)

func askNodes(ctx context.Context, attached Attached, pods map[string]corev1.Pod, exec execUsage) Usages {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	slots := make(chan struct{}, maxExecs)
	return usagesFrom(attached, func(node string) (usage.Report, error) {
		pod, found := pods[node]
		if !found {
			return usage.Report{}, errNoNodePlugin
		} else if onLostNode(pod) {
			return usage.Report{}, errNodeNotReady
		}
		slots <- struct{}{}
		release := sync.OnceFunc(func() { <-slots })
		defer release()
		defer time.AfterFunc(stalledAfter, release).Stop()
		report, err := askNode(ctx, pod, exec)
		if apierrors.IsForbidden(err) {
			stop(err) // The other pods would refuse too.
			err = context.Cause(ctx)
		}
		return report, err
	})
}

func askNode(ctx context.Context, pod corev1.Pod, exec execUsage) (report usage.Report, _ error) {
	if ctx.Err() != nil {
		return report, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, usageTimeout, errNoAnswer)
	defer cancel()
	var (
		output []byte
		done   = make(chan error, 1)
	)
	// Nothing waits for the goroutine, since the handshake of an exec does not end with its context.
	go func() {
		var err error
		output, err = exec(ctx, pod)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return report, context.Cause(ctx)
	case err := <-done:
		switch {
		case err != nil && ctx.Err() != nil:
			return report, context.Cause(ctx)
		case err != nil && strings.Contains(err.Error(), `unknown mode "usage"`):
			return report, errOldPlugin
		case err != nil:
			return report, err
		case json.Unmarshal(output, &report) != nil:
			return usage.Report{}, errBadReport
		}
		return report, nil
	}
}

// usagesFrom asks all the nodes at once. It believes each only about its own volumes: a node may have a stale mount of
// one that was detached by force.
func usagesFrom(attached Attached, ask func(node string) (usage.Report, error)) Usages {
	var (
		nodes   = slices.Sorted(maps.Keys(attached))
		reports = make([]usage.Report, len(nodes))
		errs    = make([]error, len(nodes))
		group   sync.WaitGroup
	)
	for i, node := range nodes {
		group.Go(func() { reports[i], errs[i] = ask(node) })
	}
	group.Wait()

	usages := Usages{}
	for i, node := range nodes {
		for _, pv := range attached[node] {
			u := VolumeUsage{Node: node, Err: errs[i]}
			if at := slices.IndexFunc(reports[i].Filesystems, func(f usage.Filesystem) bool { return f.PersistentVolume == pv }); at >= 0 {
				u.Filesystem = reports[i].Filesystems[at]
			} else if u.Err == nil {
				u.Err = errNotReported
			}
			if earlier, seen := usages[pv]; !seen || earlier.Err != nil {
				usages[pv] = u
			}
		}
	}
	return usages
}

// Unknown names what could not be read and why, as in "the usage of 2 volumes (…)". It is "" if all was read.
func (u Usages) Unknown() string {
	const maxReasons, maxNodes = 3, 3
	volumes, nodesBy := 0, map[string][]string{}
	for _, v := range u {
		if v.Err != nil {
			reason := strings.TrimSpace(v.Err.Error())
			volumes, nodesBy[reason] = volumes+1, append(nodesBy[reason], v.Node)
		}
	}
	if volumes == 0 {
		return ""
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(nodesBy)) {
		nodes := slices.Compact(slices.Sorted(slices.Values(nodesBy[reason])))
		reasons = append(reasons, "on "+joinFirst(nodes, maxNodes, ", ")+": "+reason)
	}
	what := fmt.Sprint(volumes, " volumes")
	if volumes == 1 {
		what = "1 volume"
	}
	return fmt.Sprintf("the usage of %s (%s)", what, joinFirst(reasons, maxReasons, "; "))
}

func joinFirst(items []string, n int, separator string) string {
	if len(items) > n {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:n], separator), separator, len(items)-n)
	}
	return strings.Join(items, separator)
}
