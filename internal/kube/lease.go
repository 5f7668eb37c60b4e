package kube

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	coordinationAPI = "/apis/coordination.k8s.io/v1"
	// Kubelet signals a pod's containers in no order, so a sidecar can take its Lease back just before it exits.
	// ReleaseLeases therefore checks each Lease every releaseInterval, for releasePeriod.
	releasePeriod   = 2 * time.Second
	releaseInterval = 200 * time.Millisecond
)

// ManagerLease is the name of zonal-manager's Lease, in the controller's namespace.
const ManagerLease = "zonal-manager"

// Sidecar is a CSI sidecar that elects a leader. Its value is the prefix of its Lease's name.
type Sidecar string

// The sidecars of the controller's pod.
const (
	Provisioner Sidecar = ""
	Attacher    Sidecar = "external-attacher-leader-"
	Resizer     Sidecar = "external-resizer-"
	Snapshotter Sidecar = "external-snapshotter-leader-"
)

// Sidecars lists them.
func Sidecars() []Sidecar { return []Sidecar{Provisioner, Attacher, Resizer, Snapshotter} }

// Lease is the name of the sidecar's Lease, for a driver's name.
func (s Sidecar) Lease(driver string) string { return sanitized(string(s) + driver) }

// Election says how the sidecars of one pod take part in leader election.
type Election struct{ Driver, Namespace, Hostname string }

var notInLeaseNames = regexp.MustCompile(`[^a-zA-Z0-9-]`)

// sanitized is how the sidecars write a Lease's name and its holder.
func sanitized(name string) string {
	if name = notInLeaseNames.ReplaceAllString(name, "-"); strings.HasSuffix(name, "-") {
		return name + "X"
	}
	return name
}

// ReleaseLeases gives up those of the sidecars' Leases that this pod holds, so that another replica need not wait
// for them to expire. The driver must have stopped serving. A failure is only logged, since the Lease still expires.
func (c *Client) ReleaseLeases(ctx context.Context, election Election, sidecars ...Sidecar) {
	var group sync.WaitGroup
	for _, sidecar := range sidecars {
		group.Go(func() {
			name := sidecar.Lease(election.Driver)
			var failure error
			// The period's end does not cancel a check, since a slow release still comes before the Lease expires.
			_ = wait.PollUntilContextTimeout(ctx, releaseInterval, releasePeriod, true, func(context.Context) (bool, error) {
				failure = c.releaseLease(ctx, election, name)
				return false, nil
			})
			if failure != nil {
				klog.ErrorS(failure, "Cannot release the Lease, so another replica takes over only when it expires", "lease", name)
			}
		})
	}
	group.Wait()
}

func (c *Client) releaseLease(ctx context.Context, election Election, name string) error {
	// An update replaces the whole object, so the other fields are passed through. Among them is the
	// resourceVersion, which makes the update fail if another pod has taken the Lease since it was read.
	var lease struct {
		APIVersion string                     `json:"apiVersion"`
		Kind       string                     `json:"kind"`
		Metadata   json.RawMessage            `json:"metadata"`
		Spec       map[string]json.RawMessage `json:"spec"`
	}
	const holder = "holderIdentity"
	path := []string{coordinationAPI, "namespaces", election.Namespace, "leases", name}
	switch err := call(ctx, c.api.Get().AbsPath(path...), &lease); {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case string(lease.Spec[holder]) != `"`+sanitized(election.Hostname)+`"`:
		return nil
	}
	lease.Spec[holder] = json.RawMessage(`""`) // volume-modifier-for-k8s follows the resizer's Lease, and panics if this is absent.
	body, err := json.Marshal(lease)
	if err != nil {
		return err
	}
	if err := call(ctx, c.api.Put().AbsPath(path...).SetHeader("Content-Type", "application/json").Body(body), &lease); err != nil {
		return err
	}
	klog.InfoS("Released the Lease", "lease", name)
	return nil
}
