package cloud

import (
	"regexp"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
)

// VolumeID is EC2's id of a volume.
type VolumeID string

// InstanceID is EC2's id of an instance, and the CSI node id.
type InstanceID string

// Handle is a CSI volume id: vol-… at home, REGION/vol-… in another region, and
// ACCOUNT/REGION/vol-… in another account.
type Handle struct {
	Account string
	Region  string
	ID      VolumeID
}

const regionSyntax = `[a-z]{2,4}(?:-[a-z]+)+?-\d+`

var (
	handlePattern    = regexp.MustCompile(`^(?:(?:(\d{12})/)?(` + regionSyntax + `)/)?(vol-[0-9a-f]{1,32})$`)
	instancePattern  = regexp.MustCompile(`^i-[0-9a-f]{1,32}$`)
	regionPattern    = regexp.MustCompile(`^(` + regionSyntax + `)([a-z]|-[a-z0-9-]+)?$`)
	embeddedVolume   = regexp.MustCompile(`vol-?[0-9a-f]{8}`)
	embeddedInstance = regexp.MustCompile(`i-[0-9a-f]{8}`)
)

// ParseHandle reads a handle. Text that names no volume is ErrNotFound. A volume id in the wrong
// wrapping is ErrInvalid instead: that volume may exist, and must not pass for deleted or detached.
func ParseHandle(text string) (Handle, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if parts := handlePattern.FindStringSubmatch(clean); parts != nil {
		return Handle{Account: parts[1], Region: parts[2], ID: VolumeID(parts[3])}, nil
	}
	kind := ErrNotFound
	if embeddedVolume.MatchString(clean) {
		kind = ErrInvalid
	}
	return Handle{}, cause.Errorf(kind, "%.128q is not an EBS volume handle: write vol-… or REGION/vol-…", text)
}

// String returns the CSI volume id.
func (h Handle) String() string {
	return strings.TrimLeft(h.Account+"/"+h.Region+"/"+string(h.ID), "/")
}

// ParseInstanceID reads a node id. Its errors are of the same kinds as ParseHandle's.
func ParseInstanceID(text string) (InstanceID, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if instancePattern.MatchString(clean) {
		return InstanceID(clean), nil
	}
	kind := ErrNotFound
	if embeddedInstance.MatchString(clean) {
		kind = ErrInvalid
	}
	return "", cause.Errorf(kind, "node id %.128q is not an EC2 instance id (i-…): use the id that the node plugin reports", text)
}

// RegionOf returns the region that a zone's name starts with, or that a region's name is, or "".
func RegionOf(name string) string {
	if parts := regionPattern.FindStringSubmatch(name); parts != nil {
		return parts[1]
	}
	return ""
}
