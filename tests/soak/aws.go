package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
)

const (
	partnerAccount   = "444455556666"
	partnerRole      = "arn:aws:iam::" + partnerAccount + ":role/zonal"
	homeRegion       = "us-west-2"
	instancesPerZone = 8
	// copyLimit is far below EC2's, so that copies have to wait for it.
	copyLimit = 3
)

// A backend is one region of one account, behind a faultProxy.
type backend struct {
	name, account, region string
	// destinations are where its snapshots may be copied: another region, and then another account. They share its simulator.
	destinations []*backend
	// handlePrefix is what the driver must put before its ids.
	handlePrefix string
	endpoint     string
	server       *http.Server
	down         atomic.Bool
	expired      atomic.Bool
	throttling   atomic.Bool
	actual       atomic.Pointer[simulator]
}

type simulator struct {
	*sim.Cloud
	handler http.Handler
}

func newBackend(name, account, region string, destinations ...*backend) *backend {
	b := &backend{name: name, account: account, region: region, destinations: destinations}
	switch {
	case account != sim.DefaultAccount:
		b.handlePrefix = account + "/" + region + "/"
	case region != homeRegion:
		b.handlePrefix = region + "/"
	}
	return b
}

func (b *backend) withDestinations() []*backend { return append([]*backend{b}, b.destinations...) }

// cloudID is EC2's id of one of the backend's handles.
func (b *backend) cloudID(handle string) string { return strings.TrimPrefix(handle, b.handlePrefix) }

func (b *backend) cloud() *simulator { return b.actual.Load() }

func (b *backend) zones() []string { return []string{b.region + "a", b.region + "b", b.region + "c"} }

// aws is three backends with a simulator each, and their destinations. Only the volumes in loopBacked's simulator have data, on loop devices.
type aws struct {
	*campaign
	primary, partner, loopBacked *backend
	metadata                     *sim.Server
	gates                        gates
	instances                    atomic.Int64
	// onDelete has, by volume id, a func() to call before EC2 gets a DeleteVolume.
	onDelete sync.Map
}

func (a *aws) sources() []*backend { return []*backend{a.primary, a.partner, a.loopBacked} }

func (a *aws) backends() []*backend {
	return slices.Concat(a.sources(), a.primary.destinations, a.loopBacked.destinations)
}

func startAWS(ctx context.Context, c *campaign) (*aws, error) {
	a := &aws{
		campaign: c,
		primary: newBackend("home", sim.DefaultAccount, homeRegion,
			newBackend("standby", sim.DefaultAccount, "us-west-1"), newBackend("vault", partnerAccount, "us-east-2")),
		partner: newBackend("partner", partnerAccount, "us-east-1"),
		loopBacked: newBackend("metal", sim.DefaultAccount, "eu-west-1",
			newBackend("metal-standby", sim.DefaultAccount, "eu-west-2"), newBackend("metal-vault", partnerAccount, "eu-west-3")),
	}
	for _, b := range a.backends() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return a, err
		}
		b.endpoint = "http://" + listener.Addr().String()
		b.server = &http.Server{Handler: &faultProxy{a, b, newRNG(c.seed, b.region)}, ReadHeaderTimeout: time.Minute}
		go b.server.Serve(listener) //nolint:errcheck // It returns when the server is closed.
	}
	config, zones := a.config(), a.loopBacked.zones()
	config.Dir, config.LoopDevices = c.path("sim"), true
	for _, zone := range []string{zones[0], zones[0], zones[1]} {
		config.Instances = append(config.Instances, a.newInstance(a.loopBacked, zone))
	}
	for _, b := range a.loopBacked.destinations {
		config.Instances = append(config.Instances, a.newInstance(b, b.zones()[0]))
	}
	err := errors.Join(a.loopBacked.replace(config), a.renew(0))
	if err == nil {
		a.metadata, err = a.loopBacked.cloud().Serve(ctx, "127.0.0.1:0")
	}
	return a, errors.Join(err, os.WriteFile(c.path("backends.yaml"), a.backendsFile(), 0o600))
}

func (a *aws) backendsFile() (text []byte) {
	for _, b := range a.backends() {
		switch {
		case b.account == partnerAccount:
			text = fmt.Appendf(text, "%s: {region: %s, endpoint: %q, stsEndpoint: %[3]q, credentials: {roleArn: %q}}\n", b.name, b.region, b.endpoint, partnerRole)
		case b != a.primary:
			text = fmt.Appendf(text, "%s: {region: %s, endpoint: %q}\n", b.name, b.region, b.endpoint)
		}
	}
	return text
}

// config makes each transitional state last longer than a read, so that a premature success is detected.
func (a *aws) config() sim.Config {
	span := sim.Span{Median: 150 * time.Millisecond, Sigma: 0.7}
	config := sim.Config{
		Seed: a.seed, ReadLag: consistencyWindow, ShuffleReads: true, Roles: []sim.Role{{ARN: partnerRole}}, Policy: a.policy,
		CopyLimit: copyLimit, CopyNeedsSource: true,
		Timing: sim.Timing{
			Create: span, Delete: span, Attach: span, Detach: span, Modify: span, Optimize: span, Snapshot: span, Initialize: span,
			SnapshotCopy: sim.Span{Median: consistencyWindow, Sigma: 0.7},
			Read:         4 * time.Millisecond, Mutation: 8 * time.Millisecond,
		},
	}
	if a.worstCase {
		return config.WorstCase()
	}
	return config
}

// renew replaces the two large simulators, because their deleted volumes would slow every read.
func (a *aws) renew(round int) error {
	rules := sim.TokenTagRules()
	for i, b := range []*backend{a.primary, a.partner} {
		config := a.config()
		config.TokenTags = rules[(round+i)%len(rules)]
		config.Seed += uint64(round)
		config.ClockSkew = clockSkew(newRNG(config.Seed, b.region))
		for _, at := range b.withDestinations() {
			for _, zone := range at.zones() {
				for range instancesPerZone {
					config.Instances = append(config.Instances, a.newInstance(at, zone))
				}
			}
		}
		if b.cloud() != nil {
			config.Instances = b.cloud().Instances()
		}
		if err := b.replace(config); err != nil {
			return err
		}
	}
	return nil
}

func (b *backend) replace(config sim.Config) error {
	var regions []string
	for _, at := range b.withDestinations() {
		regions = append(regions, at.region)
	}
	config.Zones, _ = sim.ZonesOf(regions) // They are well formed.
	cloud, err := sim.New(config)
	if err != nil {
		return err
	}
	old, renewed := b.cloud(), &simulator{cloud, cloud.Handler()}
	for _, at := range b.withDestinations() {
		at.actual.Store(renewed)
	}
	if old != nil {
		return old.Close()
	}
	return nil
}

func (a *aws) newInstance(b *backend, zone string) sim.Instance {
	return sim.Instance{ID: fmt.Sprintf("i-%017x", a.instances.Add(1)), Zone: zone, Account: b.account}
}

// checkEmpty fails if any volume or snapshot is left, other than one that is being deleted.
func (a *aws) checkEmpty() error {
	var left []string
	for _, b := range a.sources() {
		for _, v := range b.cloud().Volumes() {
			if exists(v) {
				left = append(left, fmt.Sprintf("%s (%s)", v.ID, v.Tag(nameTag)))
			}
		}
		for _, s := range b.cloud().Snapshots() {
			if !s.Doomed {
				left = append(left, fmt.Sprintf("%s (%s, %s)", s.ID, cmp.Or(s.Tag(snapshotNameTag), "a copy of "+s.CopyOf), s.State))
			}
		}
	}
	return nothingLeft.unless(len(left) == 0, "EC2 still has %s", strings.Join(left, ", "))
}

func (a *aws) close() (err error) {
	if a.metadata != nil {
		err = a.metadata.Close()
	}
	for _, b := range a.backends() {
		if b.server != nil {
			err = errors.Join(err, b.server.Close())
		}
		if b.cloud() != nil {
			err = errors.Join(err, b.cloud().Close())
		}
	}
	return err
}

// dropConnections closes the idle HTTP connections.
func (a *aws) dropConnections() {
	for _, b := range a.backends() {
		b.server.SetKeepAlivesEnabled(false)
		b.server.SetKeepAlivesEnabled(true)
	}
}
