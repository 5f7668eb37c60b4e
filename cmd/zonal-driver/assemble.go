package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/backend"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
	"github.com/zonal-csi/zonal/pkg/cloud/metadata"
	"github.com/zonal-csi/zonal/pkg/driver"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

// assemble builds only what the mode needs: a node touches no credentials, and a controller with a
// region touches no metadata.
func assemble(ctx context.Context, opts *options) (config driver.Config, err error) {
	config = opts.config
	if opts.mode != nodeMode {
		config.Controller = &opts.controller
		if config.Controller.Backends, err = newBackends(ctx, opts); err != nil {
			return config, err
		}
	}
	if opts.mode != controllerMode {
		// A metadata service that is merely out of reach is NodeGetInfo's error, and no reason to exit:
		// volumes that are already here must still be unmounted.
		imds, err := metadata.New(ctx)
		if err != nil {
			return config, fmt.Errorf("the node service needs instance metadata (the controller mode does not): %w", err)
		}
		config.Node = &driver.NodeConfig{
			Metadata: imds, Mounter: mounter.New(opts.mounter),
			AttachLimit: ifSet(opts.attachLimit), ReservedAttachments: ifSet(opts.reserved),
		}
	}
	return config, nil
}

func ifSet(value int) *int {
	if value == unset {
		return nil
	}
	return &value
}

func newBackends(ctx context.Context, opts *options) (cloud.Backends, error) {
	endpoint := strings.TrimSpace(os.Getenv("AWS_EC2_ENDPOINT"))
	if parsed, err := url.Parse(endpoint); endpoint != "" && (err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https")) {
		return nil, fmt.Errorf("AWS_EC2_ENDPOINT %q is not a URL such as https://ec2.us-west-2.amazonaws.com", endpoint)
	}
	region, configured, err := homeRegion(ctx)
	if err != nil {
		return nil, err
	}
	if other := cloud.RegionOf(opts.controller.DefaultZone); other != "" && other != region && !configured {
		return nil, fmt.Errorf("--default-zone %s is outside this instance's region, %s: set AWS_REGION to serve other regions", opts.controller.DefaultZone, region)
	}
	opts.ebs.Region, opts.ebs.Endpoint = region, endpoint
	identity, err := ebs.NewIdentity(ctx, opts.ebs)
	if err != nil {
		return nil, err
	}
	klog.InfoS("Home region", "region", region, "fromInstanceMetadata", !configured)
	return backend.New(backend.Options{Identity: identity, HomeIsConfigured: configured}), nil
}

func homeRegion(ctx context.Context) (region string, configured bool, err error) {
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
	imds, err := metadata.New(ctx)
	if err == nil {
		instance, err = imds.Instance(ctx)
	}
	if err != nil {
		return "", false, fmt.Errorf("the controller has no region: set AWS_REGION, since %w", err)
	}
	return instance.Region, false, nil
}
