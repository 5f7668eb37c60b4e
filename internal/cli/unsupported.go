package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// UnsupportedSwitch adds a switch that may only be off, so that turning it on says why.
func UnsupportedSwitch(flags *pflag.FlagSet, name, why string) {
	flags.VarPF(unsupported{why}, name, "", "not supported: "+why).NoOptDefVal = "true"
}

type unsupported struct{ why string }

func (unsupported) String() string { return "false" }

func (unsupported) Type() string { return "bool" }

func (u unsupported) Set(text string) error {
	if on, err := strconv.ParseBool(strings.TrimSpace(text)); on || err != nil {
		return fmt.Errorf("not supported: %s; remove the flag", u.why)
	}
	return nil
}
