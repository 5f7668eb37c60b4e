package move

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/inventory"
)

func TestParametersComeFromTheVolumeAsItIsNow(t *testing.T) {
	for name, c := range map[string]struct {
		volume inventory.Volume
		want   map[string]string
		lost   []string
	}{
		"gp3 with a key": {
			volume: inventory.Volume{Type: "gp3", SizeGiB: 10, IOPS: 4000, Throughput: 200, Encrypted: true, KMSKeyID: "arn:key"},
			want:   map[string]string{"type": "gp3", "iops": "4000", "throughput": "200", "encrypted": "true", "kmsKeyId": "arn:key"},
		},
		"gp2, whose IOPS cannot be chosen": {
			volume: inventory.Volume{Type: "gp2", SizeGiB: 100, IOPS: 300},
			want:   map[string]string{"type": "gp2", "encrypted": "false"},
		},
		"a ratio that still holds": {
			volume: inventory.Volume{Type: "io2", SizeGiB: 10, IOPS: 500, Tags: map[string]string{ec2tag.IOPSPerGB: "50"}},
			want:   map[string]string{"type": "io2", "encrypted": "false", "iopsPerGB": "50", "allowAutoIOPSPerGBIncrease": "true"},
		},
		"a ratio that a modification has overtaken": {
			volume: inventory.Volume{Type: "io2", SizeGiB: 10, IOPS: 900, Tags: map[string]string{ec2tag.IOPSPerGB: "50"}},
			want:   map[string]string{"type": "io2", "encrypted": "false", "iops": "900"},
			lost:   []string{ec2tag.IOPSPerGB},
		},
		"tags stay text, and the driver's are left to it": {
			volume: inventory.Volume{Type: "st1", Tags: map[string]string{
				"CSIVolumeName": "pvc-1", "Name": "prod-dynamic-pvc-1", "a=b": "c", "aws:backup": "x", "note": `{{ "x" }}`,
			}},
			want: map[string]string{"type": "st1", "encrypted": "false", "tagSpecification_5": `note={{"{{ \"x\" }}"}}`},
			lost: []string{"a=b", "aws:backup"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, lost := parametersFor(c.volume)
			if !maps.Equal(got, c.want) || !slices.Equal(lost, c.lost) {
				t.Errorf("got %v, losing %v; want %v, losing %v", got, lost, c.want, c.lost)
			}
		})
	}
}

func TestNewVolumeWithDifferentSettingsIsRejected(t *testing.T) {
	old := inventory.Volume{Zone: "a", Type: "gp3", SizeGiB: 1, IOPS: 3000, Throughput: 125, Encrypted: true, KMSKeyID: "ours"}
	for name, spoil := range map[string]func(*inventory.Volume){
		"zone":        func(v *inventory.Volume) { v.Zone = "b" },
		"unencrypted": func(v *inventory.Volume) { v.Encrypted = false },
		"key":         func(v *inventory.Volume) { v.KMSKeyID = "default" },
		"throughput":  func(v *inventory.Volume) { v.Throughput = 250 },
	} {
		created := old
		created.Zone = "c"
		if _, err := compare(old, created, "c"); err != nil {
			t.Fatal(err)
		}
		spoil(&created)
		if _, err := compare(old, created, "c"); err == nil || !strings.Contains(err.Error(), "should be") {
			t.Errorf("%s: got %v, want an error", name, err)
		}
	}
}
