package schedule

import (
	"time"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// retained tells which of a PVC's ready snapshots to keep, given their times with the newest first. Only periods that
// have a snapshot count, so time alone deletes none.
func retained(times []time.Time, keep v1alpha1.SnapshotRetention, zone *time.Location) []bool {
	kept := make([]bool, len(times))
	for i := range min(max(int(keep.Last), 1), len(times)) {
		kept[i] = true
	}
	newestOfEach := func(count int32, periodOf func(time.Time) int64) {
		var previous int64
		for i := 0; i < len(times) && count > 0; i++ {
			if period := periodOf(times[i].In(zone)); i == 0 || period < previous {
				kept[i], previous = true, period
				count--
			}
		}
	}
	newestOfEach(keep.Hourly, hourOf)
	newestOfEach(keep.Daily, dayOf)
	newestOfEach(keep.Weekly, weekOf)
	return kept
}

// hourOf counts the hour that daylight saving repeats as two.
func hourOf(t time.Time) int64 { return t.Unix() - int64(t.Minute()*60+t.Second()) }

func dayOf(t time.Time) int64 { return int64(t.Year()*1000 + t.YearDay()) }

func weekOf(t time.Time) int64 {
	year, week := t.ISOWeek()
	return int64(year*100 + week)
}

// span is how far back a retention reaches if every period has a snapshot.
func span(keep v1alpha1.SnapshotRetention) time.Duration {
	return max(time.Duration(keep.Hourly)*time.Hour, time.Duration(keep.Daily)*day, time.Duration(keep.Weekly)*7*day)
}
