package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The image has no time zones.

	"github.com/robfig/cron/v3"
)

const (
	minInterval = 5 * time.Second
	// lookBack is more than the eight years that can lie between two leap days.
	lookBack  = 20 * 365 * day
	day       = 24 * time.Hour
	everyHour = 1<<24 - 1
)

// cronSchedule has either fields or an interval.
type cronSchedule struct {
	fields   *cron.SpecSchedule
	interval time.Duration
	zone     *time.Location
}

func parseTimeZone(name string) (*time.Location, error) {
	if name = strings.TrimSpace(name); strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("timeZone %q is not a name in the tz database, such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// Most crons take 7 for Sunday. The library does not.
var sunday, toSunday = regexp.MustCompile(`(^|,)7(,|$)`), regexp.MustCompile(`-7(,|$)`)

func parseSchedule(text string, zone *time.Location) (*cronSchedule, error) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 5 {
		words[4] = toSunday.ReplaceAllString(sunday.ReplaceAllString(words[4], "${1}0$2"), "-6,0$1")
	}
	parsed, err := cron.ParseStandard(strings.Join(words, " "))
	s := &cronSchedule{zone: zone}
	switch parsed := parsed.(type) {
	case cron.ConstantDelaySchedule:
		if s.interval = parsed.Delay; s.interval < minInterval {
			err = fmt.Errorf("the interval is less than %s", minInterval)
		}
	case *cron.SpecSchedule:
		if s.fields = parsed; parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
			err = errors.New("there is no such date")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("schedule %q is invalid: %w", text, err)
	}
	return s, nil
}

// next returns the first run after t. The library alone would skip a time of day that daylight saving leaves out, and
// run twice at one that it repeats. That is right only for a schedule that runs in every hour.
func (s *cronSchedule) next(t time.Time) time.Time {
	if s.fields == nil {
		seconds := int64(s.interval / time.Second) // Counted from the epoch, so that a restart does not shift the runs.
		return time.Unix((t.Unix()/seconds+1)*seconds, 0)
	}
	if s.fields.Hour&everyHour == everyHour {
		return s.fields.Next(t.In(s.zone))
	}
	for clock := s.fields.Next(t.UTC().Add(s.offset(t))); !clock.IsZero(); clock = s.fields.Next(clock) {
		if run := s.firstReaches(clock); run.After(t) {
			return run
		}
	}
	return time.Time{}
}

func (s *cronSchedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstReaches returns when the zone's clocks first show a date and time, or jump past it.
func (s *cronSchedule) firstReaches(clock time.Time) time.Time {
	before, after := s.offset(clock.Add(-day)), s.offset(clock.Add(day))
	early, late := clock.Add(-before), clock.Add(-after)
	switch {
	case s.offset(early) == before:
		return early
	case s.offset(late) == after:
		return late
	}
	jump, _ := early.In(s.zone).ZoneBounds()
	return jump
}

// last returns the latest run that is not after t.
func (s *cronSchedule) last(t time.Time) (run time.Time) {
	for back := time.Minute; run.IsZero() && back < lookBack; back *= 2 {
		for later := s.next(t.Add(-back)); !later.IsZero() && !later.After(t); later = s.next(later) {
			run = later
		}
	}
	return run
}
