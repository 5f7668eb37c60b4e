package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestRunsAreNeitherSkippedNorDoubled(t *testing.T) {
	for _, c := range []struct {
		zone, schedule, after string
		// want are in UTC.
		want []string
	}{
		// Berlin goes from 02:00 to 03:00 on 28 March 2027, and from 03:00 back to 02:00 on 31 October.
		{"Europe/Berlin", "30 2 * * *", "2027-03-27 00:00", []string{"03-27 01:30", "03-28 01:00", "03-29 00:30"}},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30 00:00", []string{"10-30 00:30", "10-31 00:30", "11-01 01:30"}},
		{"Europe/Berlin", "30 2 * * *", "2027-10-31 01:10", []string{"11-01 01:30"}},
		{"Europe/Berlin", "0,30 2,3 * * *", "2027-03-28 00:00", []string{"03-28 01:00", "03-28 01:30", "03-29 00:00"}},
		{"Europe/Berlin", "@hourly", "2027-03-27 23:30", []string{"03-28 00:00", "03-28 01:00", "03-28 02:00"}},
		{"Europe/Berlin", "0 * * * *", "2027-10-30 23:30", []string{"10-31 00:00", "10-31 01:00", "10-31 02:00"}},
		{"America/New_York", "30 1 * * *", "2027-11-06 12:00", []string{"11-07 05:30", "11-08 06:30"}},
		// Santiago has no midnight on 5 September, and Lord Howe's clocks change by half an hour.
		{"America/Santiago", "@daily", "2027-09-04 00:00", []string{"09-04 04:00", "09-05 04:00", "09-06 03:00"}},
		{"Australia/Lord_Howe", "15 2 * * *", "2027-10-01 12:00", []string{"10-01 15:45", "10-02 15:30", "10-03 15:15"}},
		{"Asia/Kolkata", "0 * * * *", "2027-01-01 00:00", []string{"01-01 00:30", "01-01 01:30"}},
		{"Asia/Kolkata", "@every 6h", "2027-01-01 01:00", []string{"01-01 06:00", "01-01 12:00"}},
		{"UTC", "0 0 29 2 *", "2027-01-01 00:00", []string{"02-29 00:00", "02-29 00:00"}},
		// As people write them. 1 January is a Friday.
		{" utc ", " 0  2 * * Sat,7\n", "2027-01-01 00:00", []string{"01-02 02:00", "01-03 02:00", "01-09 02:00"}},
		{"", "00 02 * * 6-7", "2027-01-01 00:00", []string{"01-02 02:00", "01-03 02:00", "01-09 02:00"}},
		{"Etc/UTC", "@Weekly", "2027-01-01 00:00", []string{"01-03 00:00"}},
	} {
		s := testutil.Must(parseSchedule(c.schedule, testutil.Must(parseTimeZone(c.zone))))
		var got []string
		for at := testutil.Must(time.Parse("2006-01-02 15:04", c.after)); len(got) < len(c.want); {
			run := s.next(at)
			if before := s.last(run.Add(-time.Millisecond)); !s.last(run).Equal(run) || before.After(at) || len(got) > 0 && !before.Equal(at) {
				t.Errorf("%q in %s: the last run at %s is %s, and just before it %s", c.schedule, c.zone, run, s.last(run), before)
			}
			at, got = run, append(got, run.UTC().Format("01-02 15:04"))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q in %s after %s runs at %q, want %q", c.schedule, c.zone, c.after, got, c.want)
		}
	}
}

func TestInvalidScheduleIsReportedAndChangesNoSnapshot(t *testing.T) {
	for _, c := range []struct{ schedule, zone, want string }{
		{"61 * * * *", "UTC", `InvalidSchedule: schedule "61 * * * *" is invalid: end of range (61) above maximum (59)`},
		{"0 0 30 2 *", "UTC", `InvalidSchedule: schedule "0 0 30 2 *" is invalid: there is no such date`},
		{"@every -1h", "UTC", `InvalidSchedule: schedule "@every -1h" is invalid: the interval is less than 5s`},
		{"@nightly", "UTC", "InvalidSchedule"},
		{"TZ=UTC", "UTC", "InvalidSchedule"},
		{"@daily", "Berlin", `InvalidTimeZone: timeZone "Berlin" is not a name`},
		{"@daily", "Local", "InvalidTimeZone"},
	} {
		h := newHarness(t)
		h.runHours(2)
		h.spec().Schedule, h.spec().TimeZone, h.spec().Keep.Last = c.schedule, c.zone, 1
		h.runHours(2)
		h.expect("data 4 01:00", "data 4 02:00")
		h.expectCondition("True " + c.want)
		h.expectMetric("zonal_snapshot_problem_pvcs", map[string]float64{"hourly " + strings.Split(c.want, ":")[0]: 1})
		h.expectMetric("zonal_snapshot_age_seconds", map[string]float64{"db data hourly": 2.5 * 3600})
		h.expectEvents()
	}
}
