package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/kube"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/metadata"
)

const (
	imdsSource       = "imds"
	kubernetesSource = "kubernetes"
	labelerSource    = "metadata-labeler"
)

func defaultSources() []string { return []string{imdsSource, kubernetesSource} }

var errHyperPod = errors.New("only its Node can identify a SageMaker HyperPod node: use the source kubernetes")

// instanceOptions say how the driver learns of its instance and its Kubernetes node.
type instanceOptions struct {
	kubeconfig      string
	metadataSources []string
}

func (o *options) addInstanceFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "how to reach Kubernetes from outside a pod")
	flags.StringSliceVar(&o.metadataSources, "metadata-sources", defaultSources(), "where to learn the instance's identity, in order")
}

func (o *options) checkInstance() error {
	var sources []string
	for _, typed := range o.metadataSources {
		source, err := suggest.OneOf("source", typed, []string{imdsSource, kubernetesSource, labelerSource})
		if err != nil {
			return fmt.Errorf("--metadata-sources: %w", err)
		}
		if !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	if o.metadataSources = sources; len(sources) == 0 {
		o.metadataSources = defaultSources()
	}
	return nil
}

func connectToKubernetes(opts *options) (*kube.Client, error) {
	return kube.Connect(opts.kubeconfig, strings.TrimSpace(os.Getenv("CSI_NODE_NAME")))
}

// newMetadata leaves out a source that is turned off or absent, but not one that is set up wrongly.
func newMetadata(ctx context.Context, opts *options) (cloud.Metadata, error) {
	var sources []metadata.Source
	var missing []string
	for _, name := range opts.metadataSources {
		switch source, err := newSource(ctx, opts, name); {
		case errors.Is(err, metadata.ErrDisabled) || errors.Is(err, kube.ErrAbsent) || errors.Is(err, errHyperPod):
			klog.V(2).InfoS("Leaving out a metadata source", "source", name, "reason", err)
			missing = append(missing, name+": "+err.Error())
		case err != nil:
			return nil, err
		default:
			sources = append(sources, metadata.Source{Name: name, Metadata: source})
		}
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("none of --metadata-sources can be used: %s", strings.Join(missing, "; "))
	}
	return metadata.NewChain(sources...), nil
}

func newSource(ctx context.Context, opts *options, name string) (cloud.Metadata, error) {
	if name == imdsSource {
		if strings.HasPrefix(strings.TrimSpace(os.Getenv("CSI_NODE_NAME")), "hyperpod-") {
			return nil, errHyperPod
		}
		if err := checkEndpoints(metadataEndpointVariable); err != nil {
			return nil, err
		}
		return metadata.NewIMDS(ctx)
	}
	client, err := connectToKubernetes(opts)
	if name == labelerSource {
		return metadata.Labeler{Client: client}, err
	}
	return metadata.Kubernetes{Client: client}, err
}
