package driver

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zonal-csi/zonal/internal/ec2tag"
)

// checkName leaves the name as it is: it is the caller's idempotency key.
func checkName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return missing("name")
	case hasControlCharacter(name):
		return invalid("name %.128q has a control character", name)
	case strings.TrimSpace(name) != name:
		return invalid("name %.128q starts or ends with a space, which an EC2 tag may not keep", name)
	case utf8.RuneCountInString(name) >= ec2tag.MaxValueLength:
		return invalid("the name is longer than %d characters, which is all that EC2 can search for", ec2tag.MaxValueLength-1)
	}
	return nil
}

func hasControlCharacter(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
