package sim

import (
	"cmp"
	"slices"
	"time"
)

// Behaviour names something that AWS may do, and that the simulator does only when told to.
// Its value is the name of zonal-sim's flag for it.
type Behaviour string

// The behaviours of the worst case. Config describes each.
const (
	ClockSkew        Behaviour = "clock-skew"
	CopyNeedsSource  Behaviour = "copy-needs-source"
	DenyMissing      Behaviour = "deny-missing"
	EncryptByDefault Behaviour = "encrypt-by-default"
	ListTerminated   Behaviour = "list-terminated"
	Noise            Behaviour = "noise-up-to-gib"
	PageBeforeFilter Behaviour = "page-before-filter"
	PublicSnapshots  Behaviour = "public-snapshots"
	RefuseLowGP3IOPS Behaviour = "refuse-low-gp3-iops"
	ThrottleEvery    Behaviour = "throttle-every"
	TokenTags        Behaviour = "token-tags"
	WholeSeconds     Behaviour = "whole-seconds"
	ZonalTokens      Behaviour = "zonal-tokens"
)

// WorstCase returns c with every Behaviour turned on, except those given. It keeps any number or rule that c sets.
func (c Config) WorstCase(except ...Behaviour) Config {
	for behaviour, turnOn := range map[Behaviour]func(){
		// AWS rejects a signature that is five minutes off.
		ClockSkew:        func() { c.ClockSkew = cmp.Or(c.ClockSkew, -4*time.Minute) },
		CopyNeedsSource:  func() { c.CopyNeedsSource = true },
		DenyMissing:      func() { c.DenyMissing = true },
		EncryptByDefault: func() { c.EncryptByDefault = true },
		ListTerminated:   func() { c.ListTerminated = true },
		Noise:            func() { c.NoiseUpToGiB = cmp.Or(c.NoiseUpToGiB, 1) },
		PageBeforeFilter: func() { c.PageBeforeFilter = true },
		PublicSnapshots:  func() { c.PublicSnapshots = cmp.Or(c.PublicSnapshots, 20) },
		RefuseLowGP3IOPS: func() { c.RefuseLowGP3IOPS = true },
		// A prime, so that a loop of a few calls does not always lose the same one.
		ThrottleEvery: func() { c.ThrottleEvery = cmp.Or(c.ThrottleEvery, 23) },
		TokenTags:     func() { c.TokenTags = cmp.Or(c.TokenTags, TagsEchoed) },
		WholeSeconds:  func() { c.WholeSeconds = true },
		ZonalTokens:   func() { c.ZonalTokens = true },
	} {
		if !slices.Contains(except, behaviour) {
			turnOn()
		}
	}
	return c
}
