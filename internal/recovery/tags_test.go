package recovery

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestStoredTagsAreRead(t *testing.T) {
	got := RecordOf([]cloud.Tag{
		{Key: "ebs.csi.aws.com/pvc/vol-2", Value: "namespace=db name=other"},
		{Key: "ebs.csi.aws.com/pvc/vol-1", Value: "namespace=db name=data class=gp3 size=1Gi mode=Block access=ReadWriteOnce,ReadWriteMany fs=xfs later=field va"},
		{Key: "ebs.csi.aws.com/pvc/vol-1+", Value: "c=fast policy=none released=2027-01-01T00:00:00Z"},
		{Key: "ebs.csi.aws.com/copy-to", Value: "us-east-1 012345678901/eu-west-1"},
		{Key: "ebs.csi.aws.com/copy-of", Value: "snap-1"},
		{Key: "ebs.csi.aws.com/source-time", Value: "2027-01-02T00:00:00Z"},
		{Key: "ebs.csi.aws.com/retention", Value: "7d"},
	}, "vol-1")
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	want := Record{
		PVC: &PVC{
			Namespace: "db", Name: "data", StorageClass: "gp3", Size: "1Gi", VolumeMode: "Block", AccessModes: []string{"ReadWriteOnce", "ReadWriteMany"},
			Filesystem: "xfs", AttributesClass: "fast", Policy: "none", Released: start,
		},
		CopyTo: []cloud.Location{{Region: "us-east-1"}, {Account: "012345678901", Region: "eu-west-1"}}, CopyOf: "snap-1", SourceTime: start.Add(day), Retention: new(7 * day),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v of %+v", got, got.PVC)
	}
}

func TestRecordOfAnyLengthSurvivesTrimmedTags(t *testing.T) {
	for length := 1; length <= 253; length++ {
		want := PVC{Namespace: "db", Name: strings.Repeat("n", length), StorageClass: strings.Repeat("c", 253), Filesystem: "xfs"}
		tags := want.Tags("")
		for i, tag := range tags {
			if tags[i].Value = strings.TrimSpace(tag.Value); len(tag.Value) > ec2tag.MaxValueLength {
				t.Fatalf("too long: %v", tag)
			}
		}
		if got := RecordOf(tags, "vol-1").PVC; !reflect.DeepEqual(got, &want) {
			t.Fatalf("got %+v from %q", got, tags)
		}
	}
}

func TestRetention(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "36h": 36 * time.Hour, "12 Hours": 12 * time.Hour, " 7D ": 7 * day, "1 day": day, "2 weeks": 14 * day, "1h30m": 90 * time.Minute} {
		got, err := ParseRetention(text)
		if again, _ := ParseRetention(FormatRetention(got)); got != want || again != want || err != nil {
			t.Errorf("%q: got %s, then %s: %v", text, got, again, err)
		}
	}
	for _, text := range []string{"", "7", "-1h", "1y", "999999w", "forever"} {
		if got, err := ParseRetention(text); err == nil {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
