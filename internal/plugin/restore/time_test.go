package restore

import (
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/plugin"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2027, 1, 7, 13, 0, 0, 0, time.FixedZone("CET", 3600))
	for want, texts := range map[string][]string{
		"2027-01-06T13:05:00Z": {
			"2027-01-06T13:05:00Z", " 2027-01-06t13:05z ", "2027-01-06 14:05", "2027/01/06 14:05", "2027-01-06  13:05 utc", "2027-01-06T15:05:00+02:00",
			"2027-01-06 13:05:00.123+00", "2027-01-06 08:05:00 -0500", "2027-01-06 14:05:00 CET", "Wed Jan  6 13:05:00 UTC 2027", "Wed, 06 Jan 2027 13:05:00 GMT",
			"yesterday 14:05", "Yesterday at 2:05pm", "14:05", "13:05 UTC", "2:05 PM", "2:05:00 pm",
			"2027-01-06 08:05 America/New_York", "yesterday 8:05am America/New_York", "2027-01-06 08:05 america/new_york", "2027-01-06 08:05 US/Eastern", "14:05 Europe/Berlin",
			"Wed Jan  6 01:05:00 PM UTC 2027", "Wed 06 Jan 2027 02:05:00 PM CET", "Wed  6 Jan 13:05:00 GMT 2027", "Wed Jan  6 10:05:00 -03 2027", "Wed, 06 Jan 2027 14:05:00 +0100",
		},
		"2027-01-07T10:30:00Z": {"90m", "1h30m", "1.5h", "-90m", "90 minutes ago", "1 hour 30 mins ago", "11:30", "today 11:30"},
		"2027-01-05T23:00:00Z": {"2027-01-06", "yesterday"},
		"2026-12-31T12:00:00Z": {"7d", "1 week ago"},
		"2027-01-07T12:00:00Z": {"now"},
		"":                     {"", "5", "soon", "01/06/2027", "2027-13-01", "2027-01-06 14:05 IST", "3 months ago", "999999w", "2027-01-06 14:05 Mars/Base"},
	} {
		for _, text := range texts {
			got, err := parseTime(text, now)
			if (err != nil) != (want == "") || (err == nil && plugin.Timestamp(got) != want) {
				t.Errorf("%q gives %s and %v, want %q", text, got, err, want)
			}
		}
	}
}
