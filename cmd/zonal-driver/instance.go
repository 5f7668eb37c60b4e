package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/metadata"
)

// instanceOptions say how the driver learns of its instance and its Kubernetes node.
type instanceOptions struct {
	kubeconfig      string
	metadataSources []string
}

func (o *options) addInstanceFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "how to reach Kubernetes from outside a pod")
	flags.StringSliceVar(&o.metadataSources, "metadata-sources", []string{"imds", "kubernetes"}, "where to learn the instance's identity, in order")
}

func (o *options) checkInstance() error { return nil }

func newMetadata(ctx context.Context, _ *options) (cloud.Metadata, error) { return metadata.New(ctx) }
