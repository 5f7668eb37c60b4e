package testbed

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var firstCell = regexp.MustCompile("(?m)^\\| `([^`]+)`")

// ExpectDocumented checks that the tables in one section of a page have a row for each name, and no other.
func ExpectDocumented(t *testing.T, page, heading string, names []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented []string
	for _, row := range firstCell.FindAllStringSubmatch(section, -1) {
		documented = append(documented, row[1])
	}
	slices.Sort(documented)
	if names = slices.Sorted(slices.Values(names)); !slices.Equal(documented, names) {
		t.Fatalf("%s, %q, lists\n%v\nand the code has\n%v", page, heading, documented, names)
	}
}
