package mounter

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	headLength    = mib
	tailLength    = 128 * kib
	spreadSamples = 16
	parallelReads = 16
)

// texture is what a block looks like.
type texture int

const (
	zeros texture = iota
	noise
	structured
)

// textureOf takes a block for noise if its bytes are as even as chance makes them, and no more so.
// The chi-squared statistic of noise is 255 ± 23; it leaves these bounds less than once in 10^14.
func textureOf(block []byte) texture {
	const tooEven, tooUneven = 110, 480
	var counts [256]int
	for _, b := range block {
		counts[b]++
	}
	if counts[0] == len(block) {
		return zeros
	}
	expected, statistic := float64(len(block))/256, 0.0
	for _, count := range counts {
		statistic += (float64(count) - expected) * (float64(count) - expected) / expected
	}
	if statistic < tooEven || statistic > tooUneven {
		return structured
	}
	return noise
}

// sample is the blocks of a disk where data would show, by offset.
type sample struct {
	disk   *disk
	blocks map[int64][]byte
}

// spreadOffsets lie all over the disk, and away from the round numbers where mkfs writes.
func spreadOffsets(size int64) []int64 {
	offsets := make([]int64, spreadSamples)
	for i := range offsets {
		offsets[i] = (size/spreadSamples*int64(i) + size/23) &^ (blockSize - 1)
	}
	return offsets
}

// extBackups are where block groups 1, 3, 5 and 7 keep their superblocks, at each block size.
func extBackups() (offsets []int64) {
	for _, group := range []int64{1, 3, 5, 7} {
		offsets = append(offsets, group*8*mib+kib, group*32*mib, group*128*mib)
	}
	return offsets
}

// xfsBackups are where allocation groups start, for the usual group counts, on a filesystem made at
// one of the given sizes or grown from up to 16 GiB.
func xfsBackups(sizes ...int64) []int64 {
	offsets := []int64{1<<40 - blockSize}
	for _, size := range sizes {
		for _, groups := range []int64{4, 8, 16, 32} {
			group := (size/blockSize + groups - 1) / groups * blockSize
			offsets = append(offsets, group, 2*group, 3*group)
		}
	}
	for original := int64(1); original <= 16; original++ {
		offsets = append(offsets, original*gib/4)
	}
	return offsets
}

// takeSample reads the disk's two ends and the places where copies of headers live. formerSizes are
// sizes that the disk is known to have had. Every read must succeed.
func takeSample(d *disk, formerSizes ...int64) (*sample, error) {
	size := d.bytes &^ (blockSize - 1)
	lengths := map[int64]int64{}
	offsets := slices.Concat(spreadOffsets(size), extBackups(), xfsBackups(append(formerSizes, size)...))
	for offset := int64(headLength); offset < size; offset *= 2 { // LUKS2 and btrfs keep their copies here.
		offsets = append(offsets, offset)
	}
	for _, offset := range offsets {
		if offset >= headLength && offset < size {
			lengths[offset&^(blockSize-1)] = blockSize
		}
	}
	lengths[max(size-tailLength, 0)] = min(tailLength, size)
	lengths[0] = min(headLength, size)

	starts := slices.Sorted(maps.Keys(lengths))
	regions := make([][]byte, len(starts))
	var readers errgroup.Group
	readers.SetLimit(parallelReads)
	for i, start := range starts {
		readers.Go(func() (err error) {
			regions[i], err = d.read(start, lengths[start])
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	s := &sample{disk: d, blocks: map[int64][]byte{}}
	for i, start := range starts {
		for at := 0; at < len(regions[i]); at += blockSize {
			s.blocks[start+int64(at)] = regions[i][at : at+blockSize]
		}
	}
	return s, nil
}

// remnant is a header that blkid did not go by.
type remnant struct {
	description string
	repair      string
	// superblock is nil for anything but ext and XFS.
	superblock superblock
}

func (s *sample) remnants() []remnant {
	var found []remnant
	path := s.disk.path
	for _, offset := range slices.Sorted(maps.Keys(s.blocks)) {
		block := s.blocks[offset]
		for _, at := range []int64{0, extSuperblockAt} {
			if ext, ok := parseExt(block[at:]); ok {
				repair := "e2fsck -f " + path
				if offset > 0 {
					repair = fmt.Sprintf("e2fsck -b %d -B %d %s", (offset+at)/ext.blockBytes(), ext.blockBytes(), path)
				}
				found = append(found, remnant{"a damaged ext filesystem", repair, ext})
			}
		}
		switch xfs, isXFS := parseXFS(block); {
		case isXFS:
			found = append(found, remnant{"a damaged XFS filesystem", "xfs_repair " + path, xfs})
		case bytes.HasPrefix(block[0x40:], []byte("_BHRfS_M")):
			found = append(found, remnant{"a damaged btrfs filesystem", "btrfs rescue super-recover " + path, nil})
		case bytes.HasPrefix(block, []byte("SKUL\xba\xbe")), bytes.HasPrefix(block, []byte("LUKS\xba\xbe")):
			found = append(found, remnant{"a damaged LUKS volume", "cryptsetup repair " + path, nil})
		}
	}
	return found
}

// data says what shows that the disk is not new, or is nil. A new EBS volume reads as zeros
// throughout or as noise throughout.
func (s *sample) data(restored bool) *remnant {
	if remnants := s.remnants(); len(remnants) > 0 {
		return &remnants[0]
	}
	unknown := func(format string, args ...any) *remnant {
		return &remnant{
			description: fmt.Sprintf(format, args...),
			repair:      fmt.Sprintf("e2fsck %s` or `xfs_repair %s", s.disk.path, s.disk.path),
		}
	}
	seen := map[texture]bool{}
	for _, offset := range slices.Sorted(maps.Keys(s.blocks)) {
		seen[textureOf(s.blocks[offset])] = true
		if seen[structured] {
			return unknown("data of an unknown kind at byte %d", offset)
		}
	}
	switch {
	case seen[noise] && seen[zeros]:
		return unknown("what may be encrypted or compressed data")
	case seen[noise] && restored:
		return unknown("what may be encrypted data from its snapshot or source volume")
	}
	return nil
}
