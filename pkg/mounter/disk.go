package mounter

import (
	"errors"
	"fmt"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/zonal-csi/zonal/internal/cause"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
	// blockSize is the unit of probe reads. It is a multiple of every sector size.
	blockSize = 4 * kib
)

// disk is an open device. Its reads bypass the page cache, which could hide a failing or replaced disk.
type disk struct {
	device
	file  *os.File
	bytes int64
}

func openDisk(dev device) (*disk, error) {
	file, err := dev.open(os.O_RDONLY)
	if err != nil {
		return nil, cause.Errorf(ErrUnavailable, "cannot open %s: %v", dev.path, err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		_ = file.Close()
		return nil, cause.Errorf(ErrUnavailable, "cannot size %s: %v", dev.path, err)
	}
	return &disk{device: dev, file: file, bytes: size}, nil
}

// open fails if the path has come to name another device.
func (d device) open(mode int) (*os.File, error) {
	file, err := os.OpenFile(d.path, mode|unix.O_DIRECT, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil || deviceNumber(stat.Rdev) != d.number {
		return nil, errors.Join(fmt.Errorf("it is no longer device %s", d.number), err, file.Close())
	}
	return file, nil
}

func (d *disk) Close() error { return d.file.Close() }

// alignedBuffer is what direct I/O needs.
func alignedBuffer(length int64) []byte {
	buffer := make([]byte, length+blockSize)
	skip := -int64(uintptr(unsafe.Pointer(&buffer[0]))) & (blockSize - 1)
	return buffer[skip : skip+length]
}

// read returns length bytes from offset. Both may be unaligned.
func (d *disk) read(offset, length int64) ([]byte, error) {
	start := offset &^ (blockSize - 1)
	buffer := alignedBuffer((offset - start + length + blockSize - 1) &^ (blockSize - 1))
	if _, err := d.file.ReadAt(buffer, start); err != nil {
		return nil, cause.Errorf(ErrUnavailable,
			"cannot read %s at byte %d (%v), so it was left as it is: check the volume's status in EC2, and retry", d.path, offset, err)
	}
	return buffer[offset-start:][:length], nil
}

// writeBlocks makes all earlier writes to the device durable, and then these, given by offset.
func (d *disk) writeBlocks(blocks map[int64][]byte) error {
	file, err := d.open(os.O_RDWR)
	if err == nil {
		err = file.Sync()
		for offset, data := range blocks {
			if err != nil {
				break
			}
			buffer := alignedBuffer(blockSize)
			copy(buffer, data)
			_, err = file.WriteAt(buffer, offset)
		}
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return cause.Errorf(ErrUnavailable, "cannot write to %s: %v", d.path, err)
	}
	return nil
}
