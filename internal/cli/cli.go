// Package cli holds what the commands' flag handling has in common.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/suggest"
)

// errReported ends a command whose error is in the log already.
var errReported = errors.New("see the log")

// Main runs a command until it ends or is told to stop, and exits with its status.
func Main(name string, run func(ctx context.Context, args []string) error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := run(ctx, os.Args[1:])
	klog.Flush()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		if !errors.Is(err, errReported) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
		os.Exit(1)
	}
}

// NewFlagSet returns a flag set whose --help starts with usage.
func NewFlagSet(usage string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	flags.Usage = func() { fmt.Printf("%s\n\nFlags:\n%s", usage, flags.FlagUsagesWrapped(100)) }
	return flags
}

// Parse parses args. For an unknown flag, its error names the one that was probably meant.
func Parse(flags *pflag.FlagSet, args []string) error {
	err := flags.Parse(args)
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return err
	}
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed, _, _ = strings.Cut(letters, "=")
	}
	if likely := suggest.Nearest(typed, names); likely != "" {
		return fmt.Errorf("%w: did you mean --%s? (--help lists the flags)", err, likely)
	}
	return fmt.Errorf("%w (--help lists the flags)", err)
}

// Choice adds a flag that takes one of a few words, in any case. The first is the default, which an empty value also selects.
func Choice[S ~string](flags *pflag.FlagSet, into *S, name, usage string, valid ...S) {
	*into = valid[0]
	flags.Var(choice[S]{into, valid}, name, usage)
}

type choice[S ~string] struct {
	into  *S
	valid []S
}

func (c choice[S]) String() string { return string(*c.into) }

func (c choice[S]) Type() string {
	words := make([]string, len(c.valid))
	for i, word := range c.valid {
		words[i] = string(word)
	}
	return strings.Join(words, "|")
}

func (c choice[S]) Set(text string) (err error) {
	*c.into, err = suggest.OneOf("value", cmp.Or(strings.TrimSpace(text), string(c.valid[0])), c.valid)
	return err
}
