package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/cli"
	"github.com/zonal-csi/zonal/internal/loopdev"
	"github.com/zonal-csi/zonal/internal/sim"
)

const usage = `Usage: zonal-sim [flags]
       zonal-sim exec --state-dir DIR --on INSTANCE|ZONE -- COMMAND...

Serves EC2's volume and snapshot API, STS and instance metadata on this host. "exec" runs a command on a simulated instance.`

const maxCards = 16

type options struct {
	config  sim.Config
	listen  string
	version bool

	worstCase    bool
	optimizeTime time.Duration

	disks, timing, policy            string
	outposts, accounts               map[string]string
	hyperPodClusters                 map[string]string
	cards                            map[string]int
	regions, zones, instances, roles []string
	instanceTags                     []string
}

func (o *options) flagSet() *pflag.FlagSet {
	flags := cli.NewFlagSet(usage)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8773", "address of the EC2 endpoint; port 0 picks one")
	flags.StringVar(&o.config.Dir, "state-dir", "", "folder that keeps volumes across restarts; without it they live in memory")
	cli.Choice(flags, &o.disks, "disks", "what backs volumes; auto is loop given root and --state-dir", "auto", "loop", "none")
	flags.StringSliceVar(&o.regions, "regions", sim.DefaultRegions(), "regions to serve, each with Availability Zones a, b and c")
	flags.StringSliceVar(&o.zones, "zone", nil, "an additional Availability Zone, as NAME=ID; repeatable")
	flags.StringSliceVar(&o.instances, "instance", nil, "an instance, as ID=ZONE or ID=ZONE:TYPE; repeatable (default one in each zone)")
	flags.StringToStringVar(&o.accounts, "instance-account", nil, "puts an instance in another account, as ID=ACCOUNT; repeatable")
	flags.StringToStringVar(&o.config.Keys, "key", nil, "an access key of another account, as KEY_ID=ACCOUNT; repeatable")
	flags.StringArrayVar(&o.roles, "role", nil, "a role that can be assumed, as ARN or ARN=EXTERNAL_ID; repeatable")
	flags.StringToStringVar(&o.hyperPodClusters, "hyperpod-cluster", nil, "makes an instance a node of a SageMaker HyperPod cluster, as ID=CLUSTER; repeatable")
	flags.StringToStringVar(&o.outposts, "outpost", nil, "puts an instance on an Outpost, as ID=ARN; repeatable")
	flags.StringArrayVar(&o.instanceTags, "instance-tag", nil, "a tag of an instance, for the policy, as ID=KEY=VALUE; repeatable")
	flags.StringToIntVar(&o.cards, "ebs-cards", nil, "an instance's number of EBS cards, as ID=N; repeatable")
	cli.Choice(flags, &o.timing, "timing", "how long requests and state changes take", "instant", "realistic")
	flags.DurationVar(&o.optimizeTime, "optimize-time", 0, "how long each modification stays optimizing; 0 leaves it to --timing")
	flags.Uint64Var(&o.config.Seed, "seed", 0, "seed of the durations and the order of reads")
	flags.DurationVar(&o.config.ReadLag, "read-lag", 0, "eventual consistency: Describe calls show the state of this long ago")
	flags.BoolVar(&o.config.ShuffleReads, "shuffle-reads", false, "make each read stale by a random time, up to --read-lag")
	flags.DurationVar(&o.config.ClockSkew, "clock-skew", 0, "how far the simulator's clock is ahead of the host's; negative for behind")
	flags.BoolVar(&o.config.WholeSeconds, "whole-seconds", false, "give EC2's timestamps in whole seconds")
	flags.BoolVar(&o.config.PageBeforeFilter, "page-before-filter", false, "split results into short pages first, and then filter each page")
	flags.IntVar(&o.config.PublicSnapshots, "public-snapshots", 0, "how many public snapshots each region has")
	flags.BoolVar(&o.config.ListTerminated, "list-terminated", false, "keep terminated instances in DescribeInstances")
	flags.IntVar(&o.config.NoiseUpToGiB, "noise-up-to-gib", 0, "fill encrypted volumes of up to this size with random bytes")
	flags.IntVar(&o.config.ThrottleEvery, "throttle-every", 0, "throttle every Nth EC2 request, whatever the rate; 0 is none")
	flags.Float64Var(&o.config.ThrottleShare, "throttle-share", 0, "share of EC2 requests to throttle at random, whatever the rate")
	cli.Choice(flags, &o.config.Buckets, "buckets", "how requests share the token buckets that rate limit them", sim.Unlimited, sim.PerAction, sim.Pooled)
	flags.Float64Var(&o.config.QuotaScale, "quota-scale", 1, "multiplies each bucket's size and refill")
	flags.Float64Var(&o.config.RefillTaken, "refill-taken", 0, "share of each bucket's refill that other programs use up")
	flags.IntVar(&o.config.VolumeQuota, "volume-quota", 0, "maximum number of volumes in a region; 0 is no limit")
	flags.IntVar(&o.config.CopyLimit, "copy-limit", 20, "maximum number of pending snapshot copies in a destination region")
	flags.BoolVar(&o.config.CopyNeedsSource, "copy-needs-source", false, "fail a pending snapshot copy whose source is deleted or no longer shared")
	flags.StringToIntVar(&o.config.MaxIOPS, "max-iops", nil, "lowers the maximum IOPS of a volume in a zone, as ZONE=N; repeatable")
	flags.BoolVar(&o.config.RefuseLowGP3IOPS, "refuse-low-gp3-iops", false, "reject fewer than 3,000 IOPS on gp3, instead of raising them")
	flags.BoolVar(&o.config.KeepGP2Performance, "keep-gp2-performance", false, "keep a gp2 volume's IOPS and throughput when it becomes gp3")
	flags.StringVar(&o.policy, "iam-policy", "", "file with an IAM policy that every request must pass")
	flags.StringToStringVar(&o.config.PrincipalTags, "principal-tag", nil, "a tag of the caller, for the policy, as KEY=VALUE; repeatable")
	flags.BoolVar(&o.config.DenyMissing, "deny-missing", false, "let the policy's conditions deny a request for a resource that does not exist")
	flags.BoolVar(&o.config.ZonalTokens, "zonal-tokens", false, "scope client tokens to a zone instead of a region")
	cli.Choice(flags, &o.config.TokenTags, "token-tags", "how tags count when a client token is reused", sim.TokenTagRules()...)
	flags.BoolVar(&o.config.EncryptByDefault, "encrypt-by-default", false, "encrypt every volume, as the account setting does")
	flags.BoolVar(&o.worstCase, "worst-case", false, "wherever AWS's behaviour is undocumented or varies, simulate the least convenient, unless another flag chooses")
	flags.BoolVar(&o.version, "version", false, "print the version as JSON and exit")
	cli.AddLogFlags(flags)
	return flags
}

func parseOptions(args []string) (*options, error) {
	o := &options{}
	flags := o.flagSet()
	if err := cli.Parse(flags, args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q: the only subcommand is exec, and it comes first", flags.Arg(0))
	}
	if err := o.checkRanges(); err != nil {
		return nil, err
	}
	if o.worstCase {
		o.takeWorstCase(flags)
	}
	if o.timing == "realistic" {
		o.config.Timing = sim.Realistic()
	}
	if o.optimizeTime != 0 {
		o.config.Timing.Optimize = sim.Span{Median: o.optimizeTime}
	}
	if flags.Changed("iam-policy") { // An empty path must not mean that everything is allowed.
		var err error
		if o.config.Policy, err = sim.ReadPolicy(o.policy); err != nil {
			return nil, fmt.Errorf("--iam-policy: %w", err)
		}
	}
	noLoops := loopdev.Available()
	if o.disks == "loop" && noLoops != nil {
		return nil, fmt.Errorf("--disks=loop: %w", noLoops)
	}
	o.config.LoopDevices = o.disks == "loop" || (o.disks == "auto" && noLoops == nil && o.config.Dir != "")
	return o, o.parseResources()
}

func (o *options) checkRanges() error {
	switch {
	case o.config.ReadLag < 0 || o.optimizeTime < 0 || o.config.VolumeQuota < 0:
		return errors.New("--read-lag, --optimize-time and --volume-quota cannot be negative")
	case o.config.PublicSnapshots < 0 || o.config.NoiseUpToGiB < 0 || o.config.ThrottleEvery < 0:
		return errors.New("--public-snapshots, --noise-up-to-gib and --throttle-every cannot be negative")
	case o.config.CopyLimit < 1:
		return errors.New("--copy-limit must be at least 1")
	case !(o.config.QuotaScale > 0):
		return errors.New("--quota-scale must be above 0")
	case !(o.config.ThrottleShare >= 0 && o.config.ThrottleShare <= 1):
		return errors.New("--throttle-share must be from 0 to 1, as in 0.05")
	case !(o.config.RefillTaken >= 0 && o.config.RefillTaken < 1):
		return errors.New("--refill-taken must be at least 0 and below 1, as in 0.5")
	}
	return nil
}

// takeWorstCase keeps each behaviour that a flag has set.
func (o *options) takeWorstCase(flags *pflag.FlagSet) {
	var chosen []sim.Behaviour
	flags.Visit(func(f *pflag.Flag) { chosen = append(chosen, sim.Behaviour(f.Name)) })
	if !flags.Changed("token-tags") {
		o.config.TokenTags = "" // The flag's default does not count as a choice.
	}
	o.config = o.config.WorstCase(chosen...)
}

func (o *options) parseResources() (err error) {
	if o.config.Zones, err = sim.ZonesOf(o.regions); err != nil {
		return fmt.Errorf("--regions: %w", err)
	}
	for _, text := range o.zones {
		zone, err := sim.ParseZone(text)
		if err != nil {
			return fmt.Errorf("--zone: %w", err)
		}
		if slices.ContainsFunc(o.config.Zones, func(z sim.Zone) bool { return z.Name == zone.Name || z.ID == zone.ID }) {
			return fmt.Errorf("--zone: the name or id of %q is already taken", text)
		}
		o.config.Zones = append(o.config.Zones, zone)
	}
	for _, text := range o.instances {
		instance, err := sim.ParseInstance(text)
		if err != nil {
			return fmt.Errorf("--instance: %w", err)
		}
		o.config.Instances = append(o.config.Instances, instance)
	}
	for _, text := range o.roles {
		role, err := sim.ParseRole(text)
		if err != nil {
			return fmt.Errorf("--role: %w", err)
		}
		o.config.Roles = append(o.config.Roles, role)
	}
	if len(o.instances) == 0 {
		o.config.Instances = sim.OnePerZone(o.config.Zones)
	}
	return o.applyInstanceFlags()
}

func (o *options) applyInstanceFlags() error {
	for id, account := range o.accounts {
		instance, err := o.instance(id)
		if err != nil {
			return fmt.Errorf("--instance-account: %w", err)
		}
		instance.Account = strings.TrimSpace(account)
	}
	for id, cluster := range o.hyperPodClusters {
		instance, err := o.instance(id)
		if err != nil {
			return fmt.Errorf("--hyperpod-cluster: %w", err)
		}
		instance.HyperPodCluster = strings.ToLower(strings.TrimSpace(cluster))
	}
	for id, arn := range o.outposts {
		instance, err := o.instance(id)
		if err != nil {
			return fmt.Errorf("--outpost: %w", err)
		}
		instance.Outpost = strings.TrimSpace(arn)
	}
	for _, text := range o.instanceTags {
		id, tag, _ := strings.Cut(text, "=")
		key, value, found := strings.Cut(tag, "=")
		if !found {
			return fmt.Errorf("--instance-tag: %q is not a tag such as i-0123456789abcdef0=team=storage", text)
		}
		instance, err := o.instance(id)
		if err != nil {
			return fmt.Errorf("--instance-tag: %w", err)
		}
		instance.Tags = append(instance.Tags, sim.Tag{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	}
	for id, cards := range o.cards {
		instance, err := o.instance(id)
		if err != nil {
			return fmt.Errorf("--ebs-cards: %w", err)
		}
		if cards < 1 || cards > maxCards {
			return fmt.Errorf("--ebs-cards: %s needs 1 to %d cards, not %d", id, maxCards, cards)
		}
		instance.Cards = cards
	}
	return nil
}

func (o *options) instance(id string) (*sim.Instance, error) {
	for i := range o.config.Instances {
		if strings.EqualFold(o.config.Instances[i].ID, strings.TrimSpace(id)) {
			return &o.config.Instances[i], nil
		}
	}
	return nil, fmt.Errorf("there is no instance %q: add it with --instance", id)
}
