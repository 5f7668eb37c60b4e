package cloud

import (
	"regexp"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
)

// VolumeID is EC2's id of a volume.
type VolumeID string

// SnapshotID is EC2's id of a snapshot.
type SnapshotID string

// InstanceID is the CSI node id: EC2's id of an instance, or hyperpod-CLUSTER-i-… for a SageMaker HyperPod node.
type InstanceID string

// Handle is a CSI volume id: vol-… in the controller's own region, REGION/vol-… in another region, and
// ACCOUNT/REGION/vol-… in another account.
type Handle struct {
	Account string
	Region  string
	ID      VolumeID
}

// SnapshotHandle is a CSI snapshot id, in the forms of a Handle.
type SnapshotHandle struct {
	Account string
	Region  string
	ID      SnapshotID
}

// NodeLocalPrefix starts the handle of a node-local volume: the one that each node has under a device name.
const NodeLocalPrefix = "local-ebs://"

// regionSyntax limits the length, since a region goes into host names, messages and the keys of connections.
const regionSyntax = `[a-z]{2,4}(?:-[a-z]{1,16}){1,3}?-\d{1,3}`

var (
	handlePattern    = regexp.MustCompile(`^(?:(?:(\d{12})/)?(` + regionSyntax + `)/)?((?:vol|snap)-[0-9a-f]{1,32})$`)
	instancePattern  = regexp.MustCompile(`^(?:hyperpod-([a-z0-9]{1,64})-)?(i-[0-9a-f]{1,32})$`)
	regionPattern    = regexp.MustCompile(`^(` + regionSyntax + `)([a-z]|-[a-z0-9-]+)?$`)
	embeddedVolume   = regexp.MustCompile(`vol-?[0-9a-f]{8}`)
	embeddedSnapshot = regexp.MustCompile(`snap-?[0-9a-f]{8}`)
	embeddedInstance = regexp.MustCompile(`i-[0-9a-f]{8}`)
)

// ParseHandle reads a handle. Text that names no volume is ErrNotFound. Malformed text that contains a volume
// id is ErrInvalid instead: that volume may exist, and must not be reported as deleted or detached.
func ParseHandle(text string) (Handle, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if parts := handlePattern.FindStringSubmatch(clean); parts != nil && strings.HasPrefix(parts[3], "vol-") {
		return Handle{Account: parts[1], Region: parts[2], ID: VolumeID(parts[3])}, nil
	}
	if strings.HasPrefix(clean, NodeLocalPrefix) {
		return Handle{}, cause.Errorf(ErrInvalid, "%.128q is a node-local volume, which can only be attached and mounted", text)
	}
	kind := ErrNotFound
	if embeddedVolume.MatchString(clean) {
		kind = ErrInvalid
	}
	return Handle{}, cause.Errorf(kind, "%.128q is not an EBS volume handle: write vol-…, REGION/vol-… or ACCOUNT/REGION/vol-…", text)
}

// String returns the CSI volume id.
func (h Handle) String() string {
	return strings.TrimLeft(h.Account+"/"+h.Region+"/"+string(h.ID), "/")
}

// Location returns the backend that owns the handle.
func (h Handle) Location() Location { return Location{Account: h.Account, Region: h.Region} }

// Location returns the backend that owns the handle.
func (h SnapshotHandle) Location() Location { return Location{Account: h.Account, Region: h.Region} }

// ParseSnapshotHandle reads a snapshot's handle. Its errors are of the same kinds as ParseHandle's.
func ParseSnapshotHandle(text string) (SnapshotHandle, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if parts := handlePattern.FindStringSubmatch(clean); parts != nil && strings.HasPrefix(parts[3], "snap-") {
		return SnapshotHandle{Account: parts[1], Region: parts[2], ID: SnapshotID(parts[3])}, nil
	}
	kind := ErrNotFound
	if embeddedSnapshot.MatchString(clean) {
		kind = ErrInvalid
	}
	return SnapshotHandle{}, cause.Errorf(kind, "%.128q is not an EBS snapshot handle: write snap-…, REGION/snap-… or ACCOUNT/REGION/snap-…", text)
}

// String returns the CSI snapshot id.
func (h SnapshotHandle) String() string {
	return Handle{Account: h.Account, Region: h.Region, ID: VolumeID(h.ID)}.String()
}

// ParseInstanceID reads a node id. Its errors are of the same kinds as ParseHandle's.
func ParseInstanceID(text string) (InstanceID, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	if instancePattern.MatchString(clean) {
		return InstanceID(clean), nil
	}
	kind := ErrNotFound
	if embeddedInstance.MatchString(clean) || InstanceID(clean).IsHyperPod() {
		kind = ErrInvalid
	}
	return "", cause.Errorf(kind, "node id %.128q is not an EC2 instance id (i-…) or a HyperPod node's (hyperpod-CLUSTER-i-…): use the id that the node plugin reports", text)
}

// IsHyperPod is true for a SageMaker HyperPod node. Its instance is in an account of SageMaker's.
func (id InstanceID) IsHyperPod() bool { return strings.HasPrefix(string(id), "hyperpod-") }

// SplitHyperPod returns the ids that SageMaker has for a HyperPod node's cluster and instance.
func (id InstanceID) SplitHyperPod() (cluster string, instance InstanceID) {
	if parts := instancePattern.FindStringSubmatch(string(id)); parts != nil {
		return parts[1], InstanceID(parts[2])
	}
	return "", id
}

// RegionOf returns the region that a zone's name starts with, or that a region's name is, or "".
func RegionOf(name string) string {
	if parts := regionPattern.FindStringSubmatch(name); parts != nil {
		return parts[1]
	}
	return ""
}
