package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/labeler"
	"github.com/zonal-csi/zonal/internal/memorylimit"
	"github.com/zonal-csi/zonal/pkg/cloud/metadata"
)

// runLabeler is the metadataLabeler mode.
func runLabeler(ctx context.Context, opts *options) error {
	memorylimit.Apply()
	client, err := kube.ConnectToCluster(opts.kubeconfig)
	if err != nil {
		return fmt.Errorf("the metadata labeler needs Kubernetes: %w", err)
	}
	election, err := labelerElection(opts.config.Name)
	if err != nil {
		return err
	}
	metrics := newMetrics(opts)
	registry, err := newBackends(ctx, opts)
	if err != nil {
		return err
	}
	if metrics != nil {
		stop, err := serveMetrics(ctx, opts, metrics, nil)
		if err != nil {
			return err
		}
		defer stop()
	}
	client.Lead(ctx, election, kube.Labeler, labeler.Labeler{
		Driver: opts.config.Name, Cluster: client, Identify: metadata.InstanceOf, Attachments: registry.InstanceAttachments,
	}.Run)
	return nil
}

// labelerElection chooses the Lease's namespace as a CSI sidecar does, outside a pod too.
func labelerElection(driverName string) (kube.Election, error) {
	own, _ := os.ReadFile(podNamespaceFile)
	namespace := cmp.Or(strings.TrimSpace(os.Getenv("POD_NAMESPACE")), strings.TrimSpace(string(own)), "default")
	hostname, err := os.Hostname()
	return kube.Election{Driver: driverName, Namespace: namespace, Hostname: hostname}, err
}
