package suggest

import (
	"strings"
	"testing"
)

func TestOneOfReadsWordsAsTyped(t *testing.T) {
	got, err := OneOf("key", "  KMSKEYID\r\n", []string{"type", "kmsKeyId"})
	if got != "kmsKeyId" || err != nil {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestOneOfNamesTheNearestWord(t *testing.T) {
	_, err := OneOf("key", "Encryptd", []string{"type", "encrypted", "iops"})
	if err == nil || !strings.Contains(err.Error(), `did you mean "encrypted"`) {
		t.Fatalf("got %v", err)
	}
}

func TestOneOfKeepsItsErrorShort(t *testing.T) {
	_, err := OneOf("key", strings.Repeat("x", 1<<20), []string{"type"})
	if err == nil || len(err.Error()) > 256 {
		t.Fatalf("got an error of %d bytes", len(err.Error()))
	}
}
