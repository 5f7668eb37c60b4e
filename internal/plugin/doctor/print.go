package doctor

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// printText writes the report for people. It has no colour, and so is the same in a pipe.
func printText(w io.Writer, r Report) error {
	var b strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&b, "%s  %s  (%s)\n", strings.ToUpper(string(f.Severity)), printable(f.Object.String()), f.Code)
		for _, line := range [][2]string{{"Why:", f.Problem}, {"Seen:", f.Evidence}, {"Do:", f.Advice}} {
			if line[1] != "" {
				fmt.Fprintf(&b, "  %-6s%s\n", line[0], printable(line[1]))
			}
		}
		b.WriteByte('\n')
	}
	for _, skipped := range r.Skipped {
		fmt.Fprintf(&b, "Not checked: %s\n", printable(skipped))
	}
	fmt.Fprintf(&b, "Checked %s: %s, %s.\n", r.Checked, counted(r.count(Fault), "fault"), counted(r.count(Warning), "warning"))
	_, err := io.WriteString(w, b.String())
	return err
}

// printable keeps an event, which anyone in its namespace can write, from sending control sequences to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
