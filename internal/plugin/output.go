package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"github.com/zonal-csi/zonal/internal/suggest"
)

// Output is the value of -o. The zero value is text for people.
type Output string

// The forms of output.
const (
	Wide Output = "wide"
	JSON Output = "json"
	YAML Output = "yaml"
)

// AddFlag gives a command -o.
func (o *Output) AddFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "output format: json, yaml or wide")
	// It fails only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml", "wide"}, cobra.ShellCompDirectiveNoFileComp))
}

// String implements pflag.Value.
func (o *Output) String() string { return string(*o) }

// Type implements pflag.Value.
func (o *Output) Type() string { return "format" }

// Set implements pflag.Value.
func (o *Output) Set(text string) (err error) {
	*o, err = suggest.OneOf("format", text, []Output{JSON, YAML, Wide})
	return err
}

// Structured reports whether the output is for programs, and so goes through Print.
func (o *Output) Structured() bool { return *o == JSON || *o == YAML }

// Print writes a value as JSON or YAML.
func Print[T any](out io.Writer, format Output, value T) error {
	text, err := json.MarshalIndent(value, "", "    ")
	if text = append(text, '\n'); err == nil && format == YAML {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// PrintTable writes the columns that are not hidden.
func PrintTable(out io.Writer, header []string, hidden map[string]bool, rows [][]string) error {
	table := printers.GetNewTabWriter(out)
	for _, cells := range append([][]string{header}, rows...) {
		var shown []string
		for i, cell := range cells {
			if !hidden[header[i]] {
				shown = append(shown, printers.EscapeTerminal(cmp.Or(strings.Join(strings.Fields(cell), " "), "<none>"))) // Tags hold any text.
			}
		}
		fmt.Fprintln(table, strings.Join(shown, "\t"))
	}
	return table.Flush()
}

// Warnf writes a warning to the standard error.
func (e *Env) Warnf(format string, args ...any) {
	fmt.Fprintln(e.ErrOut, "Warning:", printers.EscapeTerminal(fmt.Sprintf(format, args...)))
}
