package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const (
	// runTag is on all that a run makes, with the run's id as its value.
	runTag = "zonal-contract-run"

	parallelChecks = 6
	longestWait    = 5 * time.Minute
	longestRun     = 20 * time.Minute
)

// settings are the user's choices that bear on the checks.
type settings struct {
	zone, subnet, role, kmsKey string
	copyRegion, copyRole       string
	readLagBound               time.Duration
}

func (s settings) pollInterval() time.Duration { return s.readLagBound / 10 }

// session is one run's clients, and the record of what it has made.
type session struct {
	settings
	id     string
	config aws.Config
	ec2    *ec2.Client
	ebs    *ebs.Client
	sts    *sts.Client
	// imds is nil unless the user says that this machine is an instance.
	imds *imds.Client

	caller          *sts.GetCallerIdentityOutput
	home, elsewhere types.AvailabilityZone

	// otherRegion and otherAccount are where copies go. Each is nil without its flag.
	otherRegion, otherAccount *session

	// Only the checks that attach use these, one at a time.
	instances []string
	devices   int

	mu   sync.Mutex
	made []string
	lags []lag
}

func newSession(config aws.Config, chosen settings) *session {
	return &session{
		settings: chosen, id: strings.ToLower(rand.Text()[:12]), config: config,
		ec2: ec2.NewFromConfig(config), ebs: ebs.NewFromConfig(config), sts: sts.NewFromConfig(config),
	}
}

// locate finds the account, two zones and the destinations of copies. It changes nothing.
func (s *session) locate(ctx context.Context) (err error) {
	if s.caller, err = s.sts.GetCallerIdentity(ctx, nil); err != nil {
		return fmt.Errorf("cannot tell whose credentials these are: %w", err)
	}
	listed, err := s.ec2.DescribeAvailabilityZones(ctx, nil)
	if err != nil {
		return fmt.Errorf("cannot list the Availability Zones: %w", err)
	}
	zones := slices.DeleteFunc(listed.AvailabilityZones, func(z types.AvailabilityZone) bool { return aws.ToString(z.ZoneType) != "availability-zone" })
	slices.SortFunc(zones, func(a, b types.AvailabilityZone) int { return strings.Compare(*a.ZoneName, *b.ZoneName) })
	home := slices.IndexFunc(zones, func(z types.AvailabilityZone) bool { return s.zone == "" || s.zone == aws.ToString(z.ZoneName) })
	switch {
	case len(zones) < 2:
		return fmt.Errorf("the checks need two Availability Zones, and %s has %d", s.config.Region, len(zones))
	case home < 0:
		return fmt.Errorf("--zone %q is not an Availability Zone of %s, such as %s", s.zone, s.config.Region, aws.ToString(zones[0].ZoneName))
	}
	s.home, s.elsewhere = zones[home], zones[(home+1)%len(zones)]
	return s.locateDestinations(ctx)
}

// record keeps an id for the clean-up, which cannot count on reads to show it.
func (s *session) record(id *string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.made = append(s.made, aws.ToString(id))
}

// uninterrupted is for a request that creates something: its id must arrive even after Ctrl-C.
func (p *probe) uninterrupted() (context.Context, context.CancelFunc) {
	must(0, p.ctx.Err())
	return context.WithTimeout(context.WithoutCancel(p.ctx), time.Minute)
}

func (s *session) tags(kind types.ResourceType, more ...types.Tag) []types.TagSpecification {
	return []types.TagSpecification{{ResourceType: kind, Tags: append([]types.Tag{tag(runTag, s.id)}, more...)}}
}

func tag(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }

func hasTag(tags []types.Tag, key, value string) bool {
	return slices.ContainsFunc(tags, func(t types.Tag) bool { return aws.ToString(t.Key) == key && aws.ToString(t.Value) == value })
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}
