package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/inventory/collect"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
)

var podVariable = regexp.MustCompile(`\$\((\w+)\)`)

// printInventory answers kubectl-zonal, which runs it in a controller's pod.
func printInventory(ctx context.Context, opts *options, in io.Reader, out io.Writer) error {
	var request inventory.Request
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("standard input must be a request, such as {\"tagged\": true}: %w", err)
	}
	// The flags come from the pod's spec, where kubelet has not filled in its variables.
	for _, flag := range []*string{&opts.backendsFile, &opts.controller.ClusterID} {
		*flag = podVariable.ReplaceAllStringFunc(*flag, func(text string) string { return cmp.Or(os.Getenv(text[2:len(text)-1]), text) })
	}
	registry, err := newBackends(ctx, opts)
	if err != nil {
		return err
	}
	collector := newCollector(opts, registry)
	collector.AllBackends = true
	return json.NewEncoder(out).Encode(collector.Report(ctx, request))
}

func newCollector(opts *options, registry *backend.Registry) collect.Collector {
	return collect.Collector{Registry: registry, ClusterID: opts.controller.ClusterID, Own: opts.controller.OwnVolumes()}
}
