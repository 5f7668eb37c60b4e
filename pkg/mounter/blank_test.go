package mounter

import (
	"bytes"
	"slices"
	"testing"
)

func TestTexture(t *testing.T) {
	counting := make([]byte, blockSize)
	for i := range counting {
		counting[i] = byte(i)
	}
	for name, test := range map[string]struct {
		block []byte
		want  texture
	}{
		"zeros":               {make([]byte, blockSize), zeros},
		"one bit":             {append(make([]byte, blockSize-1), 1), structured},
		"ones":                {bytes.Repeat([]byte{0xFF}, blockSize), structured},
		"text":                {bytes.Repeat([]byte("key=val\n"), blockSize/8), structured},
		"too even for noise":  {counting, structured},
		"noise with a header": {append(make([]byte, 128), noiseOf(blockSize-128)...), structured},
	} {
		if got := textureOf(test.block); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestNoiseIsNeverTakenForData(t *testing.T) {
	for block := range slices.Chunk(noiseOf(32*mib), blockSize) {
		_, isExt := parseExt(block)
		if textureOf(block) != noise || textureOf(block[:512]) != noise || isExt {
			t.Fatalf("took %x… for data", block[:16])
		}
	}
}
