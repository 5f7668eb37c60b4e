package move

import (
	"maps"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/inventory"
)

func TestNewClassSetsTheVolumeButNotItsFilesystemAndKeepsOtherTags(t *testing.T) {
	got := classParameters(&storagev1.StorageClass{Parameters: map[string]string{
		"Type": "io2", "kmsKeyId": "alias/db", "tagSpecification_1": "team = b", filesystemKey: "xfs", " blockSize": "4096",
	}}, inventory.Volume{Type: "gp3", IOPS: 3000, Tags: map[string]string{"team": "a", "backup": "daily", ec2tag.VolumeName: "pvc-1"}})
	want := map[string]string{"Type": "io2", "kmsKeyId": "alias/db", "tagSpecification_1": "team = b", "tagSpecification_moved_2": `backup={{"daily"}}`}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
