package driver

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// difference says how the existing volume of this name differs from the request, or is "".
func (req *createRequest) difference(v cloud.Volume, where placement) string {
	switch {
	case !where.allows(v.Handle.Account, v.Zone, v.Outpost):
		return fmt.Sprintf("it is in %s, and the request allows %s", placeName(v.Handle.Account, v.Zone, v.Outpost), where)
	case req.multiAttach && !v.MultiAttach:
		return "it has no Multi-Attach"
	}
	return cmp.Or(req.source.difference(v), req.class.difference(v, req.sizes))
}

// difference says how an existing volume's source differs from this one, or is "".
func (s source) difference(v cloud.Volume) string {
	switch {
	case v.CloneOf != s.volume.ID && v.CloneOf != "":
		return fmt.Sprintf("it is a clone of %s", v.CloneOf)
	case v.CloneOf != s.volume.ID:
		return fmt.Sprintf("it is not a clone of %s", s.volume)
	case v.CloneOf != "" || v.Snapshot == s.snapshot.ID: // A clone may show its source's snapshot.
		return ""
	case s.snapshot.ID != "" && ec2tag.Value(v.Tags, recovery.RestoredFromTag) == string(s.snapshot.ID):
		return ""
	case v.Snapshot == "":
		return fmt.Sprintf("it was not restored from %s", s.snapshot)
	}
	return fmt.Sprintf("it was restored from %s", v.Snapshot)
}

// difference says how an existing volume differs from the class and the capacity range, or is "".
func (c volumeClass) difference(v cloud.Volume, sizes sizeRange) string {
	// With iopsPerGB, the IOPS were computed for either the requested size or the current size.
	atCreation, _ := c.iopsAt(cmp.Or(sizes.min, v.Size))
	atCurrentSize, _ := c.iopsAt(v.Size)
	switch {
	case v.Size < sizes.min || v.Size > sizes.max:
		return fmt.Sprintf("it has %d GiB, which is outside the capacity range", v.Size)
	case v.Type != c.volumeType:
		return fmt.Sprintf("its type is %s, not %s", v.Type, c.volumeType)
	case atCreation != 0 && v.IOPS != atCreation && v.IOPS != atCurrentSize:
		return fmt.Sprintf("it has %d IOPS, not %d", v.IOPS, atCreation)
	case c.throughput != 0 && v.Throughput != c.throughput:
		return fmt.Sprintf("its throughput is %d MiB/s, not %d", v.Throughput, c.throughput)
	case c.encrypted && !v.Encrypted: // The reverse is allowed: an account can encrypt by default.
		return "it is not encrypted"
	case !keyMayMatch(c.kmsKeyID, v.KMSKeyID):
		return fmt.Sprintf("its KMS key is %s", v.KMSKeyID)
	}
	return ""
}

// keyMayMatch assumes that an alias matches: a volume shows only the key's ARN, and resolving an alias needs
// KMS permissions.
func keyMayMatch(asked, arn string) bool {
	return asked == "" || strings.Contains(asked, "alias/") || arn == asked || strings.HasSuffix(arn, "/"+asked)
}
