package mounter

import (
	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/cause"
)

// Usage counts bytes or inodes.
type Usage struct {
	Total, Used, Available int64
}

// Stats is a volume's usage. Of a raw block volume only Bytes.Total is known.
type Stats struct {
	Block         bool
	Bytes, Inodes Usage
}

// Stats returns the usage of the volume that is staged or published at path.
func (m *Mounter) Stats(volumeID, path string) (Stats, error) {
	_, entry, err := m.volumeAt(volumeID, path)
	if err != nil {
		return Stats{}, err
	}
	var stats Stats
	if node, isNode := entry.node(); isNode {
		stats.Block = true
		stats.Bytes.Total, err = node.size()
	} else {
		var fs unix.Statfs_t
		err = unix.Statfs(entry.MountPoint, &fs)
		unit := fs.Bsize
		stats.Bytes = Usage{Total: int64(fs.Blocks) * unit, Used: int64(fs.Blocks-fs.Bfree) * unit, Available: int64(fs.Bavail) * unit}
		stats.Inodes = Usage{Total: int64(fs.Files), Used: int64(fs.Files - fs.Ffree), Available: int64(fs.Ffree)}
	}
	if err != nil {
		return Stats{}, cause.Errorf(ErrUnavailable, "cannot read the usage of volume %s at %q: %v", volumeID, path, err)
	}
	return stats, nil
}
