// Package sim imitates EC2's volume and snapshot API, STS and instance metadata on one host, over real block devices.
// It speaks the wire protocols and shares no code with the driver's EC2 client, so that one mistake
// cannot hide in both.
package sim

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Config describes the simulated cloud. The zero value is instant, consistent, unlimited and held
// in memory.
type Config struct {
	// Dir keeps the state across restarts.
	Dir string
	// LoopDevices backs volumes with sparse files in Dir and attaches them as loop devices.
	LoopDevices bool
	// Zones defaults to those of DefaultRegions.
	Zones     []Zone
	Instances []Instance
	// Keys maps access key ids to accounts. Any other key belongs to DefaultAccount.
	Keys  map[string]string
	Roles []Role

	Timing Timing
	// Seed fixes the durations and the order of reads.
	Seed uint64
	// ReadLag simulates eventual consistency: Describe calls show the state of this long ago.
	ReadLag time.Duration
	// ShuffleReads makes each read stale by a random time up to ReadLag, so that a later read can show an older state.
	ShuffleReads bool
	// ClockSkew is how far the simulator's clock is ahead of the host's. It can be negative.
	ClockSkew time.Duration
	// WholeSeconds drops the milliseconds of EC2's timestamps. Some recorded replies have them.
	WholeSeconds bool
	// PageBeforeFilter splits all of a region's resources into short pages and then filters each, so a page can be empty.
	PageBeforeFilter bool
	// PublicSnapshots is how many snapshots of another account each region offers to everybody.
	PublicSnapshots int
	// ListTerminated keeps a terminated instance in DescribeInstances, as EC2 does for a while.
	ListTerminated bool
	// NoiseUpToGiB is the size up to which an encrypted volume's unwritten blocks read as random bytes.
	// Those bytes are really written, so a volume takes its full size in Dir.
	NoiseUpToGiB int

	Buckets BucketMode
	// QuotaScale multiplies every bucket's size and refill. Zero means one.
	QuotaScale float64
	// RefillTaken is the share of every bucket's refill that other programs use up.
	RefillTaken float64
	// ThrottleEvery throttles every Nth EC2 request of a region, whatever their rate. Zero means none.
	ThrottleEvery int
	// ThrottleShare throttles that share of EC2 requests at random, whatever their rate.
	ThrottleShare float64
	// VolumeQuota is the maximum number of volumes in a region. Zero means no limit.
	VolumeQuota int
	// CopyLimit is the maximum number of pending snapshot copies in a destination region. Zero means EC2's 20.
	CopyLimit int
	// CopyNeedsSource fails a pending snapshot copy whose source is deleted or no longer shared. AWS does not say what it does.
	CopyNeedsSource bool
	// MaxIOPS lowers the maximum IOPS of a volume, by zone name.
	MaxIOPS map[string]int
	// RefuseLowGP3IOPS holds gp3 to the API reference's range. Users report that EC2 raises a lower value to the baseline.
	RefuseLowGP3IOPS bool
	// KeepGP2Performance follows the EBS guide for a change from gp2 to gp3. The API reference says that it is reset.
	KeepGP2Performance bool

	// ZonalTokens scopes client tokens to a zone instead of a region. EC2 does not say which it does.
	ZonalTokens      bool
	TokenTags        TokenTagRule
	EncryptByDefault bool

	// Policy is what every caller may do. Nil allows everything.
	Policy *Policy
	// PrincipalTags are the caller's own tags, which a policy reads as aws:PrincipalTag.
	PrincipalTags map[string]string
	// DenyMissing checks a resource that does not exist as one without tags, so that a condition on its
	// tags gives UnauthorizedOperation in place of "not found". AWS does not say which it does.
	DenyMissing bool
}

// Cloud is a simulated AWS, with any number of accounts.
type Cloud struct {
	config Config
	store  *store
	disks  disks

	clockSkew atomic.Int64

	mu        sync.Mutex
	closed    bool
	random    *rand.Rand
	keys      map[string]accessKey
	instances map[string]Instance
	volumes   map[string]*Volume
	tokens    map[string]string // scoped client token -> volume id
	snapshots map[string]*Snapshot
	timers    map[string]*time.Timer
	buckets   map[string]*bucket
	faults    []Fault
	calls     map[string]Calls

	terminated   map[string]Instance
	downRegions  map[string]bool
	addedVolumes int
	requests     map[region]int

	// volumeIDs has the keys of volumeHistory, in order.
	volumeIDs       []string
	volumeHistory   history[Volume]
	snapshotHistory history[Snapshot]
	stateHistory    history[instanceState]
}

// Calls counts the requests for one action.
type Calls struct {
	Total     int `json:"total"`
	Throttled int `json:"throttled"`
	// ThrottledAnyway is the part of Throttled that is due to Config.ThrottleEvery or ThrottleShare.
	ThrottledAnyway int `json:"throttledAnyway,omitempty"`
}

// New starts a cloud, from the state in config.Dir if there is any.
func New(config Config) (*Cloud, error) {
	if config.Zones == nil {
		config.Zones, _ = ZonesOf(DefaultRegions()) // The defaults are well formed.
	}
	if config.LoopDevices && config.Dir == "" {
		return nil, errors.New("loop devices need a state folder")
	}
	for zone, iops := range config.MaxIOPS {
		if iops <= 0 || !slices.ContainsFunc(config.Zones, func(z Zone) bool { return z.Name == zone }) {
			return nil, fmt.Errorf("a maximum of %d IOPS in %q needs a simulated zone and a number above 0", iops, zone)
		}
	}
	for _, role := range config.Roles {
		if err := role.check(); err != nil {
			return nil, err
		}
	}
	store, err := openStore(config.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cloud{
		config:    config,
		store:     store,
		disks:     noDisks{},
		random:    rand.New(rand.NewPCG(config.Seed, 0)),
		keys:      map[string]accessKey{},
		instances: map[string]Instance{},
		volumes:   map[string]*Volume{},
		tokens:    map[string]string{},
		snapshots: map[string]*Snapshot{},
		timers:    map[string]*time.Timer{},
		buckets:   map[string]*bucket{},
		calls:     map[string]Calls{},

		terminated:  map[string]Instance{},
		downRegions: map[string]bool{},
		requests:    map[region]int{},

		volumeHistory:   history[Volume]{},
		snapshotHistory: history[Snapshot]{},
		stateHistory:    history[instanceState]{},
	}
	c.SetClockSkew(config.ClockSkew)
	if config.LoopDevices {
		disks := newLoopDisks(store.dir)
		disks.noiseUpToGiB = config.NoiseUpToGiB
		c.disks = disks
	}
	for id, account := range config.Keys {
		if err := c.PutKey(id, account); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	if err := c.restore(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cloud) restore() error {
	instances, err := c.store.loadInstances()
	if err != nil {
		return err
	}
	volumes, err := loadRecords(c.store, volumeFolder, func(v *Volume) string { return v.ID })
	if err != nil {
		return err
	}
	snapshots, err := loadRecords(c.store, snapshotFolder, func(s *Snapshot) string { return s.ID })
	if err != nil {
		return err
	}
	for _, instance := range slices.Concat(instances, c.config.Instances) {
		if err := c.PutInstance(instance); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range volumes {
		if _, known := c.zone(v.Account, v.Zone); !known {
			return fmt.Errorf("stored volume %s is in %s, which is not among the simulated zones", v.ID, v.Zone)
		}
		c.addSettled(v)
		c.tokens[c.tokenKey(v.Account, v.Zone, v.Token)] = v.ID
		for _, a := range v.attachments() {
			if !a.Plugged {
				continue
			}
			if err := c.disks.plug(v, a); err != nil {
				return fmt.Errorf("attaching stored volume %s: %w", v.ID, err)
			}
		}
		c.settle(v)
	}
	for _, s := range snapshots {
		if len(c.zonesIn(s.region())) == 0 {
			return fmt.Errorf("stored snapshot %s is in %s, which is not among the simulated regions", s.ID, s.Region)
		}
		c.snapshots[s.ID] = s
		c.snapshotHistory[s.ID] = []version[Snapshot]{{state: new(s.clone())}}
		c.settleSnapshot(s)
	}
	return nil
}

// Close stops the cloud and releases its loop devices. Those still mounted stay until unmounted.
func (c *Cloud) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	for _, timer := range c.timers {
		timer.Stop()
	}
	return errors.Join(c.disks.close(), c.store.close())
}

// Volumes returns the true state of every volume that exists, ignoring ReadLag.
func (c *Cloud) Volumes() []Volume {
	c.mu.Lock()
	defer c.mu.Unlock()
	volumes := []Volume{}
	for _, v := range c.volumes {
		if v.State != stateDeleted {
			volumes = append(volumes, v.clone())
		}
	}
	slices.SortFunc(volumes, func(a, b Volume) int { return strings.Compare(a.ID, b.ID) })
	return volumes
}

// Volume returns the true state of one volume, and whether it exists.
func (c *Cloud) Volume(id string) (Volume, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := c.volumes[id]
	if v == nil || v.State == stateDeleted {
		return Volume{}, false
	}
	return v.clone(), true
}

// Calls returns the request counts by action.
func (c *Cloud) Calls() map[string]Calls {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}
