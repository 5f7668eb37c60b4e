package cloud

import (
	"errors"
	"testing"
)

const id = "vol-0123456789abcdef0"

// Orchestrators store handles, so these forms must keep their meaning.
func TestHandleFormsRoundTrip(t *testing.T) {
	for text, want := range map[string]Handle{
		id:                             {ID: id},
		"vol-12345678":                 {ID: "vol-12345678"},
		"us-east-1/" + id:              {Region: "us-east-1", ID: id},
		"us-gov-west-1/" + id:          {Region: "us-gov-west-1", ID: id},
		"012345678901/eu-west-1/" + id: {Account: "012345678901", Region: "eu-west-1", ID: id},
	} {
		if got, err := ParseHandle(" " + text + "\n"); got != want || err != nil || got.String() != text {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestOnlyTextThatNamesNoVolumeIsNotFound(t *testing.T) {
	for text, kind := range map[string]error{
		"fake-vol-id": ErrNotFound, "snap-0123456789abcdef0": ErrNotFound,
		"us-east-1a/" + id: ErrInvalid, "/" + id: ErrInvalid, "1234/us-east-1/" + id: ErrInvalid,
		id + "*": ErrInvalid, `"` + id + `"`: ErrInvalid, "vol0123456789abcdef0": ErrInvalid,
	} {
		if _, err := ParseHandle(text); !errors.Is(err, kind) {
			t.Errorf("%q: got %v, want %q", text, err, kind)
		}
	}
}

func TestRegionOf(t *testing.T) {
	for name, want := range map[string]string{
		"us-west-2": "us-west-2", "us-west-2a": "us-west-2", "us-west-2-lax-1a": "us-west-2", "us-east-1-wl1-bos-wlz-1": "us-east-1",
		"us-gov-east-1b": "us-gov-east-1", "eusc-de-east-1a": "eusc-de-east-1", "usw2-az1": "", "rack-7": "", "": "",
	} {
		if got := RegionOf(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}
