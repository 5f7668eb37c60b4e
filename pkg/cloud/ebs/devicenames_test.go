package ebs

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

func TestEveryNameIsHandedOutOnceAndQuarantinedOnesLast(t *testing.T) {
	names := newDeviceNames(lagBound(DefaultLagBound))
	host := &instance{id: "i-1", mappings: []mapping{{device: "/dev/sda1"}, {device: "/dev/sdf"}, {device: "xvdg"}, {device: "/dev/sdh2"}}}
	names.release(host.id, "vol-stuck", "/dev/xvdaa", quarantine)

	given := map[string]bool{"/dev/xvdf": true, "/dev/xvdg": true, "/dev/xvdh": true}
	reserve := func() (string, error) {
		got, err := names.reserve(reading[*instance]{value: host, began: time.Now()}, cloud.VolumeID(fmt.Sprint("vol-", len(given))), map[string]bool{})
		return got.name, err
	}
	for len(given) < 127 {
		name, err := reserve()
		if err != nil || given[name] || (name == "/dev/xvdaa") != (len(given) == 126) || (name == usualLocalName) != (len(given) == 125) {
			t.Fatalf("after %d names got %q, %v", len(given), name, err)
		}
		given[name] = true
	}
	if _, err := reserve(); !errors.Is(err, cloud.ErrLimit) {
		t.Fatalf("got %v", err)
	}
}
