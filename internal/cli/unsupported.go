package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// UnsupportedSwitch adds a switch that may only be off, so that turning it on says why.
func UnsupportedSwitch(flags *pflag.FlagSet, name, why string) {
	flags.VarPF(unsupported{off: "false", kind: "bool", why: why}, name, "", "not supported: "+why).NoOptDefVal = "true"
}

type unsupported struct{ off, kind, why string }

func (u unsupported) String() string { return u.off }

func (u unsupported) Type() string { return u.kind }

func (u unsupported) Set(text string) error {
	if on, err := strconv.ParseBool(strings.TrimSpace(text)); on || err != nil {
		return fmt.Errorf("not supported: %s; remove the flag", u.why)
	}
	return nil
}
