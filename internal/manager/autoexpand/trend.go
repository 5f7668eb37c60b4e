package autoexpand

import (
	"math"
	"time"

	"github.com/zonal-csi/zonal/internal/usage"
	"github.com/zonal-csi/zonal/internal/volumepolicy"
)

// spacings are the time scales at which usage is sampled. The first takes every sample.
var spacings = [...]time.Duration{0, time.Minute, 4 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour}

const (
	// minSamples gives two intervals. What is written in only one is a single large file, and no rate.
	minSamples, maxSamples = 3, 4
	// extrapolation is how many times longer than it was measured a rate is expected to last. EBS cannot shrink a
	// volume, so a burst of a minute must not size it for a day.
	extrapolation = 60
	// never is the time left for a volume that is not filling.
	never = time.Duration(math.MaxInt64)
)

// sample is a filesystem's usage at one time.
type sample struct {
	unixMilli     int64
	bytes, inodes int64
}

// trend is a filesystem's recent usage, in constant space.
type trend struct {
	latest  sample
	counts  [len(spacings)]uint8
	samples [len(spacings)][maxSamples]sample
}

// observe ignores a full filesystem, whose writer would seem to have stopped.
func (t *trend) observe(now time.Time, fs usage.Filesystem) {
	if isFull(fs) {
		return
	}
	t.latest = sample{now.UnixMilli(), fs.Bytes.Used, fs.Inodes.Used}
	for i, spacing := range spacings {
		kept, count := &t.samples[i], &t.counts[i]
		if *count > 0 && t.latest.unixMilli-kept[*count-1].unixMilli < spacing.Milliseconds() {
			continue
		}
		if *count == maxSamples {
			*count = uint8(copy(kept[:], kept[1:]))
		}
		kept[*count] = t.latest
		*count++
	}
}

func (t *trend) isMeasured() bool { return t.counts[0] >= minSamples }

func isFull(fs usage.Filesystem) bool { return fs.Bytes.Percent() >= 100 || fs.Inodes.Percent() >= 100 }

// forecast has the rate at each time scale. The usage at the last expansions gives one more, which outlives a restart.
func (t *trend) forecast(modifications []volumepolicy.Modification) (f forecast) {
	for i, count := range t.counts {
		if kept := t.samples[i]; count > 0 {
			f.add(append(kept[:count-1], t.latest))
		}
	}
	var expansions []sample
	for _, m := range modifications {
		if m.CapacityBytes > 0 && m.Time.UnixMilli() < t.latest.unixMilli {
			expansions = append(expansions, sample{m.Time.UnixMilli(), m.UsedBytes, m.UsedInodes})
		}
	}
	f.add(append(expansions[max(len(expansions)-minSamples+1, 0):], t.latest))
	return f
}

type forecast struct{ bytes, inodes rates }

// add takes the lowest rate between neighbouring samples: the one that was kept up throughout.
func (f *forecast) add(samples []sample) {
	if len(samples) < minSamples {
		return
	}
	bytes, inodes := math.Inf(1), math.Inf(1)
	for i, s := range samples[1:] {
		seconds := float64(max(s.unixMilli-samples[i].unixMilli, 1)) / 1000
		bytes, inodes = min(bytes, float64(s.bytes-samples[i].bytes)/seconds), min(inodes, float64(s.inodes-samples[i].inodes)/seconds)
	}
	lasts := extrapolation * float64(samples[len(samples)-1].unixMilli-samples[0].unixMilli) / 1000
	if bytes > 0 {
		f.bytes = append(f.bytes, rate{bytes, lasts})
	}
	if inodes > 0 {
		f.inodes = append(f.inodes, rate{inodes, lasts})
	}
}

type (
	rate  struct{ perSecond, lastsSeconds float64 }
	rates []rate
)

// written returns the most that any rate writes in a time.
func (rs rates) written(in time.Duration) (most float64) {
	for _, r := range rs {
		most = max(most, r.perSecond*min(in.Seconds(), r.lastsSeconds))
	}
	return most
}

// timeToWrite returns the shortest time in which any rate writes an amount.
func (rs rates) timeToWrite(amount float64) time.Duration {
	shortest := never
	for _, r := range rs {
		if seconds := max(amount, 0) / r.perSecond; seconds <= min(r.lastsSeconds, shortest.Seconds()-1) {
			shortest = time.Duration(seconds * float64(time.Second))
		}
	}
	return shortest
}
