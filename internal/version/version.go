// Package version says which build this is.
package version

import (
	"cmp"
	"encoding/json"
	"io"
	"runtime"
	"runtime/debug"
)

// Set by the linker; see the Makefile.
var version, commit, buildDate string

// String is the version alone.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return "dev"
}

// Print writes the version and the build's particulars as JSON.
func Print(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		DriverVersion string `json:"driverVersion"`
		GitCommit     string `json:"gitCommit"`
		BuildDate     string `json:"buildDate"`
		GoVersion     string `json:"goVersion"`
		Compiler      string `json:"compiler"`
		Platform      string `json:"platform"`
	}{String(), commit, buildDate, runtime.Version(), runtime.Compiler, runtime.GOOS + "/" + runtime.GOARCH})
}
