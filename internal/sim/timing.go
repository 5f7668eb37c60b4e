package sim

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"time"
)

// Span is a log-normal distribution of durations.
type Span struct {
	Median time.Duration
	Sigma  float64
}

// Timing says how long each transitional state and each request lasts.
type Timing struct {
	Create, Delete, Attach, Detach, Modify, Optimize Span
	// Snapshot is the time spent pending, and Initialize the time that a restore or copy takes to fill.
	Snapshot, Initialize Span
	// SnapshotCopy is the time that a snapshot's copy spends pending. The zero value means Snapshot.
	SnapshotCopy Span
	// SnapshotGap is the minimum time between two snapshots of one volume.
	SnapshotGap time.Duration
	// Read and Mutation are round trips. The request takes effect half-way.
	Read, Mutation time.Duration
}

// Realistic models EC2's timing. Optimizing, snapshots and initializing are shortened, since they can take hours in EC2.
func Realistic() Timing {
	return Timing{
		Create:   Span{1500 * time.Millisecond, 0.42},
		Delete:   Span{time.Second, 0.35},
		Attach:   Span{2 * time.Second, 0.35},
		Detach:   Span{2 * time.Second, 0.35},
		Modify:   Span{2 * time.Second, 0.35},
		Optimize: Span{time.Minute, 0.35},
		Read:     80 * time.Millisecond,
		Mutation: 160 * time.Millisecond,

		Snapshot:    Span{5 * time.Second, 0.35},
		Initialize:  Span{10 * time.Second, 0.35},
		SnapshotGap: 15 * time.Second,
	}
}

// Scaled multiplies the time that each state lasts. Round trips stay as they are.
func (t Timing) Scaled(factor float64) Timing {
	for _, span := range []*Span{&t.Create, &t.Delete, &t.Attach, &t.Detach, &t.Modify, &t.Optimize, &t.Snapshot, &t.Initialize, &t.SnapshotCopy} {
		span.Median = time.Duration(float64(span.Median) * factor)
	}
	return t
}

// after returns the time at which a state ends.
func (c *Cloud) after(span Span, action, name string) time.Time {
	return time.Now().Add(c.config.Duration(span, action, name))
}

// Duration is how long the state lasts that an action starts. It depends on the seed, the action and the
// resource's CSI name alone, so that two drivers get the same durations whatever the order of their calls.
func (c Config) Duration(span Span, action, name string) time.Duration {
	digest := fnv.New64a()
	_, _ = digest.Write([]byte(action + "/" + name))
	draw := rand.New(rand.NewPCG(c.Seed, digest.Sum64())).NormFloat64()
	return time.Duration(float64(span.Median) * math.Exp(span.Sigma*draw))
}
