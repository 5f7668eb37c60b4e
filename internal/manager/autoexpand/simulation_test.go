package autoexpand

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

var (
	simulationSeed    = flag.Uint64("seed", 1, "of the simulation")
	simulationVolumes = flag.Int("volumes", 4, "how many to simulate for each kind of writer")
)

const (
	simulatedTime = 30 * 24 * time.Hour
	tick          = 15 * time.Second
	mib, gib      = 1 << 20, 1 << 30
	// gp3Throughput is the default, in bytes a second.
	gp3Throughput = 125 * mib
)

func logUniform(r *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, r.Float64())
}

// A writer returns the bytes that it writes in the tick at a time. A negative number is deleted.
type writer func(elapsed time.Duration) float64

func perTick(bytesPerDay float64) float64 { return bytesPerDay * tick.Hours() / 24 }

func steadyWriter(r *rand.Rand, size float64) writer {
	rate := perTick(size * logUniform(r, 0.02, 2))
	return func(time.Duration) float64 { return rate * (0.5 + r.Float64()) }
}

func burstyWriter(r *rand.Rand, size float64) writer {
	var start, end time.Duration
	var rate, written float64
	return func(elapsed time.Duration) float64 {
		bytes := perTick(size * 0.01)
		if elapsed >= end {
			if r.IntN(2) == 0 {
				bytes -= written
			}
			start = elapsed + time.Duration(r.ExpFloat64()*float64(48*time.Hour))
			end = start + time.Duration(logUniform(r, float64(5*time.Minute), float64(4*time.Hour)))
			rate, written = logUniform(r, 5*mib, gp3Throughput)*tick.Seconds(), 0
		}
		if elapsed >= start {
			bytes, written = bytes+rate, written+rate
		}
		return bytes
	}
}

func acceleratingWriter(r *rand.Rand, size float64) writer {
	rate, growth := perTick(size*0.01), math.Exp2(tick.Hours()/24/(3+3*r.Float64()))
	return func(time.Duration) float64 {
		rate = min(rate*growth, gp3Throughput*tick.Seconds())
		return rate
	}
}

// modelVolume is EC2, the resizer and kubelet. It takes its rules from AWS's documents, and none from the code under test.
type modelVolume struct {
	r                    *rand.Rand
	size, requested      cloud.GiB
	used                 float64
	starts               []time.Time
	latest               *inventory.Modification
	usableAt, completeAt time.Time
}

func (v *modelVolume) capacity() float64 { return float64(v.size.Bytes()) * 0.97 }

func (v *modelVolume) advance(now time.Time) {
	if m := v.latest; m != nil && m.InProgress {
		if m.Percent = int32(100 * now.Sub(m.Started).Seconds() / v.completeAt.Sub(m.Started).Seconds()); !now.Before(v.usableAt) {
			v.size = cloud.GiB(m.SizeGiB)
		}
		if !now.Before(v.completeAt) {
			m.InProgress, m.Ended, m.Percent = false, now, 100
		}
		return
	}
	if v.requested > v.size && (len(v.starts) < 4 || now.Sub(v.starts[len(v.starts)-4]) >= 24*time.Hour) {
		v.starts, v.latest = append(v.starts, now), &inventory.Modification{InProgress: true, Started: now, SizeGiB: int32(v.requested)}
		v.usableAt = now.Add(time.Duration(30+v.r.IntN(70)) * time.Second)
		hours := max(logUniform(v.r, 0.15, 1.5), 6*v.used/(1024*gib)*logUniform(v.r, 0.5, 2))
		v.completeAt = now.Add(time.Duration(hours * float64(time.Hour)))
	}
}

// A strategy returns the size to request, or 0, and whether it reports a problem.
type strategy func(now time.Time, v *modelVolume, fs usage.Filesystem) (size cloud.GiB, warns bool)

var simulatedPolicy = volumepolicy.AutoExpand{Threshold: 80, InodeThreshold: 80, Step: 20, MinStep: 1, MaxSize: cloud.LargestVolume}

func fixedStep() strategy {
	return func(_ time.Time, v *modelVolume, fs usage.Filesystem) (cloud.GiB, bool) {
		if v.requested > v.size || fs.Bytes.Percent() < simulatedPolicy.Threshold {
			return 0, false
		}
		return min(cloud.GiB(math.Ceil(float64(v.size)*1.2)), simulatedPolicy.MaxSize), false
	}
}

func zonal() strategy {
	var t trend
	var history modifications
	return func(now time.Time, v *modelVolume, fs usage.Filesystem) (cloud.GiB, bool) {
		t.observe(now, fs)
		s := situation{
			now: now, policy: simulatedPolicy, size: v.size, requested: v.requested, limit: limit{size: simulatedPolicy.MaxSize, problem: volumepolicy.MaxSizeReached},
			usage: fs, forecast: t.forecast(history), modifications: history, minModificationTime: time.Hour,
			volume: &inventory.Volume{Type: "gp3", SizeGiB: int32(v.size), Modification: v.latest},
		}
		d := s.decide()
		if d.expandTo > 0 {
			history = d.modifications.plus(s.modificationTo(d.expandTo))
		}
		return d.expandTo, d.problem != ""
	}
}

type outcome struct {
	volumesFilled, fills, fillsWarned, expansions int
	timeFull                                      time.Duration
	// size and used are sums over all ticks.
	size, used float64
}

func (o *outcome) simulate(seed uint64, volume int, newWriter func(*rand.Rand, float64) writer, decide strategy) {
	// The writer has a source of its own, so that each strategy meets the same writes.
	r := rand.New(rand.NewPCG(seed, uint64(volume)))
	size := cloud.GiB(logUniform(r, 10, 500))
	v := &modelVolume{r: rand.New(rand.NewPCG(r.Uint64(), 0)), size: size, requested: size}
	v.used = v.capacity() * (0.4 + 0.3*r.Float64())
	write, start, fillsBefore := newWriter(r, float64(size.Bytes())), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), o.fills
	var wasFull, warned bool
	for elapsed := time.Duration(0); elapsed < simulatedTime; elapsed += tick {
		now := start.Add(elapsed)
		v.advance(now)
		wanted := v.used + write(elapsed)
		full := wanted > v.capacity()
		if v.used = max(min(wanted, v.capacity()), 0); full {
			o.timeFull += tick
		}
		if full && !wasFull {
			if o.fills++; warned {
				o.fillsWarned++
			}
		}
		var request cloud.GiB
		request, warned = decide(now, v, usage.Filesystem{Bytes: usage.Counts{Used: int64(v.used), Available: int64(v.capacity() - v.used)}})
		if request > v.requested {
			v.requested = request
			o.expansions++
		}
		wasFull, o.size, o.used = full, o.size+float64(v.size.Bytes()), o.used+v.used
	}
	if o.fills > fillsBefore {
		o.volumesFilled++
	}
}

// TestThirtyDays prints the table in docs/guides/expand-automatically.md.
func TestThirtyDays(t *testing.T) {
	for _, kind := range []struct {
		name      string
		newWriter func(*rand.Rand, float64) writer
		// A burst can start while nothing can be done, and can end just after it was provided for. A rate that lasts is foreseen.
		foreseeable bool
	}{{"Steady", steadyWriter, true}, {"Bursty", burstyWriter, false}, {"Accelerating", acceleratingWriter, true}} {
		t.Run(kind.name, func(t *testing.T) {
			var ours, fixed outcome
			for volume := range *simulationVolumes {
				ours.simulate(*simulationSeed, volume, kind.newWriter, zonal())
				fixed.simulate(*simulationSeed, volume, kind.newWriter, fixedStep())
			}
			t.Log("| Writer | Step | Volumes that filled | Times full | Warned before | Hours full | Expansions | Overprovisioned |")
			for i, o := range []outcome{ours, fixed} {
				t.Logf("| %s | %s | %d of %d | %d | %d | %.1f | %d | %.0f%% |", kind.name, []string{"Zonal's", "Fixed 20%"}[i],
					o.volumesFilled, *simulationVolumes, o.fills, o.fillsWarned, o.timeFull.Hours(), o.expansions, 100*(o.size/o.used-1))
			}
			if kind.foreseeable && ours.fills > 0 || ours.timeFull > fixed.timeFull/10 {
				t.Errorf("full %d times, for %s, and with a fixed step for %s", ours.fills, ours.timeFull, fixed.timeFull)
			}
			if ratio := ours.size / ours.used / (fixed.size / fixed.used); ratio > 2.5 || kind.foreseeable && ratio > 1.15 {
				t.Errorf("%.2f times the storage of a fixed step, for each byte that is used", ratio)
			}
		})
	}
}
