// Package recovery defines the tags by which a snapshot can be found and restored when its region, its cluster or its
// PVC is gone. They are a stored format: docs/reference/recovery.md describes it, and keys are only ever added.
package recovery

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

const (
	pvcTag = ec2tag.Prefix + "pvc"
	// CopyToTag lists the backends that a snapshot is copied to, since DeleteSnapshot does not get the class.
	CopyToTag = ec2tag.Prefix + "copy-to"
	// CopyOfTag is on a copy, for which EC2 itself names no source.
	CopyOfTag = ec2tag.Prefix + "copy-of"
	// SourceVolumeTag and the next are on a copy too.
	SourceVolumeTag = ec2tag.Prefix + "source-volume"
	sourceTimeTag   = ec2tag.Prefix + "source-time"
	// RetentionTag is how long after its completion a snapshot that no orchestrator knows of may be deleted.
	RetentionTag = ec2tag.Prefix + "retention"

	// FinalSnapshotTag is on a volume. It is the retention of the snapshot to take before the volume is deleted.
	FinalSnapshotTag = ec2tag.Prefix + "final-snapshot-retention"
	// RestoredFromTag is on a volume that was restored from a copy. It names the snapshot that was asked for.
	RestoredFromTag = ec2tag.Prefix + "restored-from"
)

// Record is what a snapshot's tags say.
type Record struct {
	// PVC is nil if they name none, as for a snapshot of an earlier release.
	PVC    *PVC
	CopyTo []cloud.Location
	// CopyOf and SourceTime are set for a copy.
	CopyOf     cloud.SnapshotID
	SourceTime time.Time
	// Retention is nil for a snapshot that does not expire.
	Retention *time.Duration
}

// RecordOf reads a snapshot's tags. volume is the one that it, or its source, was taken of.
func RecordOf(tags []cloud.Tag, volume cloud.VolumeID) (r Record) {
	if r.CopyOf = cloud.SnapshotID(ec2tag.Value(tags, CopyOfTag)); r.CopyOf == "" && volume == DummyVolume {
		return r // Another program's copy can have its source's tags, but they are not about the copy.
	}
	r.SourceTime, _ = time.Parse(time.RFC3339, ec2tag.Value(tags, sourceTimeTag)) // Only a copy has it.
	for word := range strings.FieldsSeq(ec2tag.Value(tags, CopyToTag)) {
		if handle, err := cloud.ParseHandle(word + "/" + string(DummyVolume)); err == nil {
			r.CopyTo = append(r.CopyTo, handle.Location())
		}
	}
	if retention, err := ParseRetention(ec2tag.Value(tags, RetentionTag)); err == nil {
		r.Retention = &retention
	}
	r.PVC = cmp.Or(pvcOf(tags, volume), pvcOf(tags, ""))
	return r
}

// DummyVolume is what EC2 has been seen to give as the volume of a copy. AWS only says that it is arbitrary.
const DummyVolume cloud.VolumeID = "vol-ffffffff"

// CopyTo returns the tag for a snapshot that will be copied. A backend is written as its handles start.
func CopyTo(destinations []cloud.Location) cloud.Tag {
	words := make([]string, len(destinations))
	for i, at := range destinations {
		words[i] = strings.TrimPrefix(at.Account+"/"+at.Region, "/")
	}
	return cloud.Tag{Key: CopyToTag, Value: strings.Join(words, " ")}
}

// CopyTags returns the tags that tie a copy to its source.
func CopyTags(source cloud.SnapshotID, volume cloud.Handle, started time.Time) []cloud.Tag {
	return []cloud.Tag{
		{Key: CopyOfTag, Value: string(source)},
		{Key: SourceVolumeTag, Value: volume.String()},
		{Key: sourceTimeTag, Value: started.UTC().Format(time.RFC3339Nano)},
	}
}

const (
	day          = 24 * time.Hour
	maxRetention = 100 * 365 * day
)

var retentionPattern = regexp.MustCompile(`^(\d{1,6}) *(w|weeks?|d|days?)$`)

// ParseRetention reads days, weeks or a Go duration. A number with no unit is ambiguous, unless it is 0.
func ParseRetention(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if parts := retentionPattern.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // The pattern admits only digits.
		if parts[2][0] == 'w' {
			days *= 7
		}
		text = strconv.Itoa(days*24) + "h"
	}
	retention, err := time.ParseDuration(strings.NewReplacer(" ", "", "hours", "h", "hour", "h").Replace(text))
	if err != nil || retention < 0 || retention > maxRetention {
		return 0, errors.New("write up to 100 years with a unit, such as 36h, 7d or 2w, or 0 for none")
	}
	return retention, nil
}

// FormatRetention is the inverse of ParseRetention.
func FormatRetention(retention time.Duration) string {
	switch {
	case retention == 0:
		return "0"
	case retention%day == 0:
		return strconv.Itoa(int(retention/day)) + "d"
	}
	return retention.String()
}
