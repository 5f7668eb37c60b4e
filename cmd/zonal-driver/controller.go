package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
	"github.com/zonal-csi/zonal/pkg/driver"
)

var (
	zoneIDPattern    = regexp.MustCompile(`^[a-z]+\d+(-[a-z0-9]+)*-(az|wlz)\d+$`)
	clusterIDPattern = regexp.MustCompile(`^[^[:cntrl:]]{0,106}$`) // With its prefix, that fills a tag's key.
)

type controllerOptions struct {
	controller driver.ControllerConfig
	ebs        ebs.Options

	backendsFile string
	// backendsLoaded, if set, is told how each reload of that file went.
	backendsLoaded func(error)
}

func (o *options) addControllerFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.backendsFile, "backends-file", "", "controller: YAML file of additional regions and accounts, reloaded on change")
	flags.StringVar(&o.controller.DefaultZone, "default-zone", "", "controller: zone name or id for requests that name no zone")
	flags.BoolVar(&o.controller.ZoneFallback, "zone-fallback", false, "controller: try the other allowed zones when EC2 cannot create a volume in the first")
	flags.StringVar(&o.controller.ClusterID, "k8s-tag-cluster-id", "", "controller: cluster id to tag volumes with")
	cli.Choice(flags, &o.controller.ListScope, "list-volumes", "controller: which volumes ListVolumes covers", driver.ListCluster, driver.ListAccount, driver.ListNone)
	flags.DurationVar(&o.ebs.LagBound, "read-lag-bound", ebs.DefaultLagBound, "controller: consistency window: how long EC2's eventually consistent reads may be stale after a change")
	flags.DurationVar(&o.ebs.ForceDetachAfter, "force-detach-after", 0, "controller: force a detach that has been pending this long; 0 never does")
	flags.Bool("batching", true, "controller: has no effect, since reads are always batched")
	flags.Var(&o.controller.ExtraTags, "extra-tags", "controller: tags for every volume and snapshot")
	flags.Var(&o.controller.ClaimTags.Labels, "claim-tag-labels", "controller: PVC labels to copy to its volume as tags")
	flags.Var(&o.controller.ClaimTags.Annotations, "claim-tag-annotations", "controller: PVC annotations to copy to its volume as tags")
	flags.String("extra-volume-tags", "", "controller: has no effect; use --extra-tags")
	flags.BoolVar(&o.controller.SkipInvalidTags, "warn-on-invalid-tag", false, "controller: leave a bad tag off a new volume or snapshot, and log it")
	flags.DurationVar(&o.controller.MergeWindow, "modify-volume-request-handler-timeout", 2*time.Second,
		"controller: how long an expansion and a modification wait for each other, to become one EC2 call")
	flags.BoolVar(&o.config.ChangedBlocks, "enable-changed-block-tracking", false, "controller: serve the allocated and changed blocks of snapshots")
	flags.BoolVar(&o.controller.NodeLocalVolumes, "enable-node-local-volumes", false, "controller: serve local-ebs:// volumes")
	flags.BoolVar(&o.controller.GroupSnapshots, "enable-group-snapshots", false, "controller: serve volume group snapshots, which need ec2:CreateSnapshots")
}

func (o *options) checkController() error {
	o.controller.DefaultZone = strings.ToLower(strings.TrimSpace(o.controller.DefaultZone))
	o.controller.ClusterID = strings.TrimSpace(o.controller.ClusterID)
	if err := o.controller.ExtraTags.Check(); err != nil && !o.controller.SkipInvalidTags {
		return fmt.Errorf("--extra-tags: %w", err)
	}
	zone := o.controller.DefaultZone
	switch region := cloud.RegionOf(zone); {
	case zone != "" && (region == "" || region == zone) && !zoneIDPattern.MatchString(zone):
		return fmt.Errorf("--default-zone %q is neither a zone name such as us-west-2a nor a zone id such as usw2-az1", zone)
	case !clusterIDPattern.MatchString(o.controller.ClusterID):
		return errors.New("--k8s-tag-cluster-id must be up to 106 characters, with no control character")
	case o.ebs.ForceDetachAfter < 0:
		return errors.New("--force-detach-after cannot be negative: 0 never forces")
	case o.ebs.LagBound <= 0:
		return errors.New("--read-lag-bound must be above 0")
	}
	return nil
}

func newBackends(ctx context.Context, opts *options) (*backend.Registry, error) {
	if err := checkEndpoints("AWS_EC2_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_EBS",
		"AWS_SAGEMAKER_ENDPOINT", "AWS_ENDPOINT_URL_SAGEMAKER", metadataEndpointVariable); err != nil {
		return nil, err
	}
	region, configured, err := ownRegion(ctx, opts)
	if err != nil {
		return nil, err
	}
	if other := cloud.RegionOf(opts.controller.DefaultZone); other != "" && other != region && !configured {
		return nil, fmt.Errorf("--default-zone %s is outside this instance's region, %s: set AWS_REGION to serve other regions", opts.controller.DefaultZone, region)
	}
	opts.ebs.Region, opts.ebs.Endpoint = region, strings.TrimSpace(os.Getenv("AWS_EC2_ENDPOINT"))
	opts.ebs.SageMakerEndpoint = strings.TrimSpace(os.Getenv("AWS_SAGEMAKER_ENDPOINT"))
	identity, err := ebs.NewIdentity(ctx, opts.ebs)
	if err != nil {
		return nil, err
	}
	opts.lastUnanswered = identity.LastUnanswered
	klog.InfoS("Controller's own region", "region", region, "fromInstanceMetadata", !configured)
	registry := backend.New(backend.Options{Identity: identity, HomeIsConfigured: configured, Tunings: opts.tunings})
	if path := strings.TrimSpace(opts.backendsFile); path != "" {
		if err := registry.Follow(ctx, path, opts.backendsLoaded); err != nil {
			return nil, fmt.Errorf("--backends-file %w", err)
		}
	}
	return registry, nil
}

func connectPVCTags(opts *options) error {
	switch client, err := connectToKubernetes(opts); {
	case err == nil:
		opts.controller.ClaimTags.Read, opts.controller.FindPVC = client.ClaimMetadata, client.PVCOf
	case opts.controller.ClaimTags.Enabled():
		return fmt.Errorf("--claim-tag-labels and --claim-tag-annotations need Kubernetes: %w", err)
	default:
		klog.V(2).InfoS("Snapshots will record only what their volumes' tags say of a PVC", "reason", err)
	}
	return nil
}

func ownRegion(ctx context.Context, opts *options) (region string, configured bool, err error) {
	if region, err = ebs.ConfiguredRegion(ctx); err != nil {
		return "", false, err
	}
	if region = strings.ToLower(strings.TrimSpace(region)); region != "" {
		if cloud.RegionOf(region) != region {
			return "", false, fmt.Errorf("AWS_REGION %q is not a region name such as us-west-2", region)
		}
		return region, true, nil
	}
	var instance cloud.Instance
	source, err := newMetadata(ctx, opts)
	if err == nil {
		instance, err = source.Instance(ctx)
	}
	if err != nil {
		return "", false, fmt.Errorf("the controller has no region: set AWS_REGION, since %w", err)
	}
	return instance.Region, false, nil
}
