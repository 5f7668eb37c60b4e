package plugin

import "github.com/zonal-csi/zonal/internal/usage"

// Fullness is empty for a filesystem that has room.
type Fullness string

// The degrees of fullness.
const (
	NearlyFull Fullness = "NearlyFull"
	Full       Fullness = "Full"
)

const (
	nearlyFullPercent = 90
	// Writes fail before nothing is left: PostgreSQL needs 16 MiB for a WAL segment, and removes one that does not fit.
	minBytes = 32 << 20
	// XFS allocates inodes 64 at a time.
	minInodes = 64
)

// FullnessOf also tells whether it is the inodes that are short. In a tie it is the bytes, since XFS has no free inodes
// without free blocks.
func FullnessOf(f usage.Filesystem) (_ Fullness, ofInodes bool) {
	bytes, inodes := fullnessOf(f.Bytes, minBytes), fullnessOf(f.Inodes, minInodes)
	if inodes == "" || inodes == bytes || bytes == Full {
		return bytes, false
	}
	return inodes, true
}

func fullnessOf(c usage.Counts, least int64) Fullness {
	switch {
	case c.Percent() < nearlyFullPercent:
		return ""
	case c.Available < least:
		return Full
	}
	return NearlyFull
}
