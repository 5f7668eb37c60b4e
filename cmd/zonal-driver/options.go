package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/driver"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

const help = `Usage: zonal-driver [all|controller|node|metadataLabeler|pre-stop-hook|inventory|usage] [flags]

Serves CSI for Amazon EBS. The mode defaults to all. AWS_REGION, AWS_EC2_ENDPOINT and the AWS SDK's
own variables apply.`

type mode string

const (
	allMode        mode = "all"
	controllerMode mode = "controller"
	nodeMode       mode = "node"
	labelerMode    mode = "metadataLabeler"
	hookMode       mode = "pre-stop-hook"
	inventoryMode  mode = "inventory"
	usageMode      mode = "usage"
)

var driverNamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9.]{0,61}[a-zA-Z0-9])?$`)

type options struct {
	mode     mode
	endpoint string
	version  bool
	// driverNamed is set if --driver-name was given.
	driverNamed bool

	config driver.Config
	topologyOptions
	instanceOptions
	controllerOptions
	leaseOptions
	tuningOptions
	telemetryOptions
	nodeOptions
}

// flagSet declares each flag once. docs/reference/flags.md is checked against it.
func (o *options) flagSet() *pflag.FlagSet {
	flags := cli.NewFlagSet(help)
	flags.StringVar(&o.endpoint, "endpoint", "unix://tmp/csi.sock", "where to serve CSI: unix://PATH or tcp://HOST:PORT")
	flags.StringVar(&o.config.Name, "driver-name", driver.DefaultName, "name that the plugin reports")
	cli.Choice(flags, &o.config.Expansion, "expansion-mode", "whether a volume may be expanded while it is in use", mounter.Online, mounter.Offline)
	flags.BoolVar(&o.version, "version", false, "print the version as JSON and exit")

	o.addTopologyFlags(flags)
	o.addInstanceFlags(flags)
	o.addControllerFlags(flags)
	o.addLeaseFlags(flags)
	o.addTuningFlags(flags)
	o.addNodeFlags(flags)
	cli.UnsupportedSwitch(flags, "windows-host-process", "the driver runs on Linux only")
	o.addTelemetryFlags(flags)
	return flags
}

func parseOptions(args []string) (*options, error) {
	o := &options{mode: allMode}
	flags := o.flagSet()
	if err := cli.Parse(flags, args); err != nil {
		return nil, err
	}
	// A Helm chart renders an unset value as an empty argument. A "true" after a boolean flag is redundant.
	words := slices.DeleteFunc(flags.Args(), func(word string) bool { return strings.TrimSpace(word) == "" || strings.EqualFold(word, "true") })
	for i, word := range words {
		var err error
		switch {
		case strings.EqualFold(word, "false"):
			err = fmt.Errorf("unexpected argument %q: write a switch's value after =, as in --zone-fallback=%s", word, word)
		case i > 0:
			err = fmt.Errorf("unexpected argument %q: there is one mode, and the rest are flags", word)
		default:
			o.mode, err = suggest.OneOf("mode", word, []mode{allMode, controllerMode, nodeMode, labelerMode, hookMode, inventoryMode, usageMode})
		}
		if err != nil {
			return nil, err
		}
	}
	o.config.Name, o.driverNamed = strings.TrimSpace(o.config.Name), flags.Changed("driver-name")
	return o, o.check()
}

func (o *options) check() error {
	if !driverNamePattern.MatchString(o.config.Name) {
		return fmt.Errorf("--driver-name %q must be up to 63 letters, digits, dashes and dots, and start and end with a letter or digit", o.config.Name)
	}
	return cmp.Or(o.checkTopology(), o.checkInstance(), o.checkController(), o.checkTuning(), o.checkNode(), o.checkTelemetry())
}
