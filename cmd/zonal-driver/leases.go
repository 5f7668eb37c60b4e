package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/pkg/driver"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

type leaseOptions struct {
	releaseLeases bool
	// lastUnanswered is set once the backends are.
	lastUnanswered func() time.Time
}

func (o *options) addLeaseFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.releaseLeases, "release-leases", true, "controller: on stopping, release the Leases that the pod's sidecars hold, so that a standby takes over at once")
}

// releaseLeases must follow the last call. A sidecar that is still running can then do no more work: it exits once it
// finds its connection lost, even if the driver has restarted.
//
// The sidecars can release their own Leases, with the alpha feature gate ReleaseLeaderElectionOnExit. But they do not wait for
// the EC2 requests of the calls that they cancel, and with that gate a standby ignores SIGTERM, and can still win the Lease.
func releaseLeases(ctx context.Context, opts *options, handover driver.Handover) {
	if !opts.releaseLeases || opts.kubeconfig != "" { // With --kubeconfig, the pod may be in another cluster.
		return
	}
	client, err := connectToKubernetes(opts)
	var election kube.Election
	if err == nil {
		election, err = podElection(opts.config.Name)
	}
	if err != nil {
		klog.V(2).InfoS("Releasing no Leases", "reason", err)
		return
	}
	client.ReleaseLeases(context.WithoutCancel(ctx), election, releasable(opts, handover, opts.lastUnanswered())...)
}

// podElection has the sidecars' defaults.
func podElection(driverName string) (kube.Election, error) {
	namespace, err := os.ReadFile(podNamespaceFile)
	if err != nil {
		return kube.Election{}, err
	}
	hostname, err := os.Hostname()
	return kube.Election{Driver: driverName, Namespace: strings.TrimSpace(string(namespace)), Hostname: hostname}, err
}

// releasable leaves a Lease to expire where that wait is what prevents a duplicate or a false success.
func releasable(opts *options, handover driver.Handover, lastUnanswered time.Time) []kube.Sidecar {
	window := opts.ebs.LagBound
	for _, tuning := range opts.tunings {
		window = max(window, tuning.LagBound)
	}
	if time.Since(lastUnanswered) < window {
		klog.V(2).InfoS("Releasing no Leases", "reason", "an EC2 request that got no answer may still take effect")
		return nil
	}
	lastRequest := map[kube.Sidecar]time.Time{kube.Provisioner: handover.LastZoneFallback, kube.Snapshotter: handover.LastSnapshot}
	if handover.LastFinalSnapshot.After(handover.LastZoneFallback) {
		lastRequest[kube.Provisioner] = handover.LastFinalSnapshot
	}
	return slices.DeleteFunc(kube.Sidecars(), func(sidecar kube.Sidecar) bool {
		recent := time.Since(lastRequest[sidecar]) < window
		if recent {
			klog.V(2).InfoS("Not releasing the Lease, since an immediate retry could create a duplicate", "lease", sidecar.Lease(opts.config.Name))
		}
		return recent
	})
}
