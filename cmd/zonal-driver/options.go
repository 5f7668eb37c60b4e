package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs"
	"github.com/zonal-csi/zonal/pkg/driver"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

const usage = `Usage: zonal-driver [all|controller|node] [flags]

Serves CSI for Amazon EBS. The mode defaults to all. AWS_REGION, AWS_EC2_ENDPOINT and the AWS SDK's
own variables apply.`

type mode string

const (
	allMode        mode = "all"
	controllerMode mode = "controller"
	nodeMode       mode = "node"
)

// unset is the default of the attach limit flags.
const unset = -1

var (
	driverNamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9.]{0,61}[a-zA-Z0-9])?$`)
	zoneIDPattern     = regexp.MustCompile(`^[a-z]+\d+(-[a-z0-9]+)*-(az|wlz)\d+$`)
	clusterIDPattern  = regexp.MustCompile(`^[^[:cntrl:]]{0,100}$`)
)

type options struct {
	mode     mode
	endpoint string
	version  bool

	config     driver.Config
	controller driver.ControllerConfig
	ebs        ebs.Options

	mounter               mounter.Options
	attachLimit, reserved int
}

// flagSet declares each flag once. docs/flags.md is checked against it.
func (o *options) flagSet() *pflag.FlagSet {
	flags := cli.NewFlagSet(usage)
	flags.StringVar(&o.endpoint, "endpoint", "unix://tmp/csi.sock", "where to serve CSI: unix://PATH or tcp://HOST:PORT")
	flags.StringVar(&o.config.Name, "driver-name", driver.DefaultName, "name that the plugin reports")
	cli.Choice(flags, &o.config.Expansion, "expansion-mode", "whether a volume may grow while it is in use", mounter.Online, mounter.Offline)
	flags.BoolVar(&o.config.ExactTopology, "exact-topology", false, "make nodes and volumes report one and the same topology key")
	flags.BoolVar(&o.version, "version", false, "print the version as JSON and exit")

	flags.StringVar(&o.controller.DefaultZone, "default-zone", "", "controller: zone name or id for requests that name no zone")
	flags.BoolVar(&o.controller.ZoneFallback, "zone-fallback", false, "controller: try the other allowed zones when one refuses a volume")
	flags.StringVar(&o.controller.ClusterID, "k8s-tag-cluster-id", "", "controller: cluster id to tag volumes with")
	flags.DurationVar(&o.ebs.LagBound, "read-lag-bound", ebs.DefaultLagBound, "controller: how far EC2's reads may trail its changes")
	flags.DurationVar(&o.ebs.ForceDetachAfter, "force-detach-after", 0, "controller: force a detach that has been pending this long; 0 never does")
	flags.Bool("batching", true, "controller: has no effect, since reads are always pooled")

	flags.IntVar(&o.attachLimit, "volume-attach-limit", unset, "node: attach limit to report; -1 works it out, 0 states none")
	flags.IntVar(&o.reserved, "reserved-volume-attachments", unset, "node: slots kept for other volumes, the root included; -1 counts them")
	cli.Choice(flags, &o.mounter.Fsck, "fsck-policy", "node: whether to check ext filesystems before mounting", mounter.FsckAuto, mounter.FsckNever)
	flags.IntVar(&o.mounter.MaxTools, "max-filesystem-tools", mounter.DefaultMaxTools, "node: most mkfs, fsck and resize commands at once")
	flags.DurationVar(&o.mounter.DeviceWait, "device-wait", mounter.DefaultDeviceWait, "node: how long to wait for a device or its new size")
	flags.BoolVar(&o.mounter.RequireSharedMounts, "require-shared-mounts", false, "node: refuse a path whose mounts the host would not see")
	cli.AddLogFlags(flags)
	return flags
}

func parseOptions(args []string) (*options, error) {
	o := &options{mode: allMode}
	flags := o.flagSet()
	if err := cli.Parse(flags, args); err != nil {
		return nil, err
	}
	for i, word := range flags.Args() {
		var err error
		switch {
		case strings.EqualFold(word, "true") || strings.EqualFold(word, "false"):
			err = fmt.Errorf("unexpected argument %q: write a switch's value after =, as in --zone-fallback=%s", word, word)
		case i > 0:
			err = fmt.Errorf("unexpected argument %q: there is one mode, and the rest are flags", word)
		default:
			o.mode, err = suggest.OneOf("mode", word, []mode{allMode, controllerMode, nodeMode})
		}
		if err != nil {
			return nil, err
		}
	}
	o.config.Name = strings.TrimSpace(o.config.Name)
	o.controller.DefaultZone = strings.ToLower(strings.TrimSpace(o.controller.DefaultZone))
	o.controller.ClusterID = strings.TrimSpace(o.controller.ClusterID)
	o.mounter.Expansion = o.config.Expansion
	return o, o.check()
}

func (o *options) check() error {
	zone := o.controller.DefaultZone
	region := cloud.RegionOf(zone)
	switch {
	case !driverNamePattern.MatchString(o.config.Name):
		return fmt.Errorf("--driver-name %q must be up to 63 letters, digits, dashes and dots, and start and end with a letter or digit", o.config.Name)
	case zone != "" && (region == "" || region == zone) && !zoneIDPattern.MatchString(zone):
		return fmt.Errorf("--default-zone %q is neither a zone name such as us-west-2a nor a zone id such as usw2-az1", zone)
	case !clusterIDPattern.MatchString(o.controller.ClusterID):
		return errors.New("--k8s-tag-cluster-id must be up to 100 characters, with no control character")
	case o.ebs.ForceDetachAfter < 0:
		return errors.New("--force-detach-after cannot be negative: 0 never forces")
	case o.ebs.LagBound <= 0:
		return errors.New("--read-lag-bound must be above 0")
	case o.attachLimit < unset || o.reserved < unset:
		return errors.New("--volume-attach-limit and --reserved-volume-attachments must be -1 or more")
	case o.attachLimit != unset && o.reserved != unset:
		return errors.New("--volume-attach-limit and --reserved-volume-attachments exclude each other: set one")
	case o.mounter.MaxTools < 1:
		return errors.New("--max-filesystem-tools must be at least 1")
	case o.mounter.DeviceWait <= 0:
		return errors.New("--device-wait must be above 0")
	}
	return nil
}
