package restore

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small images have no time zones.
)

var (
	agePattern  = regexp.MustCompile(`^-?((?:\d{1,6}(?:\.\d+)? ?[a-z]+ ?)+?)(?: ago)?$`)
	agePart     = regexp.MustCompile(`([\d.]+) ?([a-z]+)`)
	zonePattern = regexp.MustCompile(`^(.*\d(?: ?[AaPp][Mm]\b)?) ?([A-Za-z][A-Za-z_/-]*)( \d{4})?$`)
	zoneWord    = regexp.MustCompile(`[A-Za-z]+`)
)

// parseTime reads a time, or how long ago it was. One that names no zone is in that of now.
func parseTime(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if age, ok := parseAge(strings.ToLower(text)); ok {
		return now.Add(-age), nil
	}
	if parts := zonePattern.FindStringSubmatch(text); parts != nil && !strings.EqualFold(parts[2], "am") && !strings.EqualFold(parts[2], "pm") {
		zone, err := zoneNamed(parts[2], now)
		if err != nil {
			return time.Time{}, err
		}
		text, now = parts[1]+parts[3], now.In(zone)
	}
	text = strings.ToUpper(text)
	const date = "2006-01-02"
	for word, days := range map[string]int{"TODAY": 0, "YESTERDAY": -1} {
		if rest, found := strings.CutPrefix(text, word); found {
			text = now.AddDate(0, 0, days).Format(date) + strings.TrimPrefix(rest, " AT")
		}
	}
	layouts := []string{date, "2006/01/02"}
	for _, clock := range []string{"15:04:05", "15:04", "3:04:05PM", "3:04:05 PM", "3:04PM", "3:04 PM", "3PM", "3 PM"} {
		for _, offset := range []string{"", "-07:00", "-0700", "-07", " -07:00", " -0700", " -07"} {
			layouts = append(layouts, date+"T"+clock+offset, date+" "+clock+offset, "2006/01/02 "+clock+offset)
			// The output of date depends on its flags and on the locale.
			layouts = append(layouts, "Mon Jan 2 "+clock+offset+" 2006", "Mon 2 Jan "+clock+offset+" 2006", "Mon 2 Jan 2006 "+clock+offset, "Mon, 2 Jan 2006 "+clock+offset)
		}
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
		// A time of day alone is the last time that the clock showed it.
		for _, days := range []int{0, -1} {
			if t, err := time.ParseInLocation(layout, now.AddDate(0, 0, days).Format(date)+" "+text, now.Location()); err == nil && !t.After(now) {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New(`write a time such as 2027-01-07T14:05:00Z, "2027-01-07 14:05", "yesterday 14:05", 14:05 or "2h ago"`)
}

func parseAge(text string) (age time.Duration, ok bool) {
	parts := agePattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	units := map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
	var total float64
	for _, part := range agePart.FindAllStringSubmatch(parts[1], -1) {
		name := part[2]
		if len(name) > 2 {
			name = strings.TrimSuffix(name, "s")
		}
		count, err := strconv.ParseFloat(part[1], 64)
		if err != nil || units[name] == 0 {
			return 0, false
		}
		total += count * float64(units[name])
	}
	return time.Duration(total), total < float64(100*365*day)
}

// zoneNamed refuses an abbreviation other than the local zone's, since several zones share one.
func zoneNamed(name string, now time.Time) (*time.Location, error) {
	if strings.Contains(name, "/") {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
		return time.LoadLocation(zoneWord.ReplaceAllStringFunc(name, func(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) }))
	}
	if name = strings.ToUpper(name); name == "Z" || name == "UTC" || name == "GMT" {
		return time.UTC, nil
	}
	for months := range 12 {
		if local, offset := now.AddDate(0, -months, 0).Zone(); local == name {
			return time.FixedZone(name, offset), nil
		}
	}
	return nil, fmt.Errorf("cannot tell which time zone %s is: write UTC, an offset such as +01:00, or a name such as Europe/Berlin", name)
}
