package mounter

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// A killed mkfs looks just like a damaged filesystem. So before mkfs runs, a record of the intent
// goes onto the volume itself, where it follows the volume to another node, and it is cleared before
// the first mount. Only that record permits a second mkfs.

// intentRecord is the record's layout, little-endian. A SHA-256 of it follows it.
type intentRecord struct {
	Magic    [16]byte
	VolumeID [64]byte
	// UUID is given to mkfs, so that what it leaves can be told from anybody else's filesystem.
	UUID uuid
	// DiskBytes is the disk's size at the time, which decides where XFS puts its backups.
	DiskBytes int64
}

const intentMagic = "zonal-format-v1\n"

// intentOffset is 1 MiB before the end of the first GiB. The place does not move when the volume
// grows, and lies late in an ext block group and an XFS allocation group, where mkfs writes nothing.
func intentOffset(d *disk) int64 { return max(min(d.bytes, gib)-mib, 0) &^ (blockSize - 1) }

func newIntent(d *disk, volumeID string) *intentRecord {
	record := &intentRecord{DiskBytes: d.bytes}
	copy(record.Magic[:], intentMagic)
	copy(record.VolumeID[:], volumeID)
	_, _ = rand.Read(record.UUID[:])                                                    // It never fails.
	record.UUID[6], record.UUID[8] = record.UUID[6]&0x0f|0x40, record.UUID[8]&0x3f|0x80 // version 4
	return record
}

func (r *intentRecord) encode() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, r) // The type has a fixed size.
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

// readIntent returns this volume's record, or nil. A copy of another volume's permits nothing.
func readIntent(d *disk, volumeID string) (*intentRecord, error) {
	block, err := d.read(intentOffset(d), blockSize)
	if err != nil {
		return nil, err
	}
	record, expected := &intentRecord{}, newIntent(d, volumeID)
	if _, err := binary.Decode(block, binary.LittleEndian, record); err != nil {
		return nil, err
	}
	if record.Magic != expected.Magic || record.VolumeID != expected.VolumeID || !bytes.HasPrefix(block, record.encode()) {
		return nil, nil
	}
	return record, nil
}

func (r *intentRecord) write(d *disk) error { return d.writeBlock(intentOffset(d), r.encode()) }

// clearIntent erases the record, and writes nothing if the block holds anything else.
func clearIntent(d *disk, volumeID string) error {
	record, err := readIntent(d, volumeID)
	if record == nil {
		return err
	}
	return d.writeBlock(intentOffset(d), nil)
}

// explains reports whether all that the disk holds is the work of the recorded mkfs, never used
// since. If not, the record is stale: something else has had the volume in the meantime.
func (r *intentRecord) explains(d *disk) (bool, error) {
	s, err := takeSample(d, r.DiskBytes)
	if err != nil {
		return false, err
	}
	remnants := s.remnants()
	for _, found := range remnants {
		if found.superblock == nil || found.superblock.id() != r.UUID {
			return false, nil
		}
		if used, err := found.superblock.everMounted(d); used || err != nil {
			return false, err
		}
	}
	// Neither mkfs puts anything but XFS's own headers in the first sector, or fills much of a disk.
	_, isXFS := parseXFS(s.blocks[0])
	if !isXFS && textureOf(s.blocks[0][:512]) == structured {
		return false, nil
	}
	filled := slices.DeleteFunc(spreadOffsets(d.bytes), func(offset int64) bool {
		return s.blocks[offset] == nil || textureOf(s.blocks[offset]) != structured
	})
	return len(filled) <= spreadSamples/4, nil
}
