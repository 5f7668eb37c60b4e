package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testbed"
)

func TestWorldIsReadAsTyped(t *testing.T) {
	o, err := parseOptions([]string{"--regions=AP-Southeast-2, eu-central-1", "--zone=eu-central-1d = euc1-az4", "--instance=i-0000000A=eu-central-1d:M7i.large"})
	if err != nil {
		t.Fatal(err)
	}
	zones, instance := o.config.Zones, o.config.Instances[0]
	if len(zones) != 7 || zones[0].ID != "apse2-az2" || zones[6] != (sim.Zone{Name: "eu-central-1d", ID: "euc1-az4", Region: "eu-central-1"}) ||
		instance.ID != "i-0000000a" || instance.Type != "m7i.large" {
		t.Fatalf("got %+v", o.config)
	}
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"--regions=oregon": "region name", "--zone=us-west-2d": "zone such as", "--zone=us-west-2a=usw2-az9": "already taken",
		"--instance=i-0000000a": "instance such as", "--buckets=pool": `"pooled"`, "--quota-scale=0": "above 0", "serve": "unexpected argument",
	} {
		if _, err := parseOptions([]string{args}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestDocsListEveryFlag(t *testing.T) {
	var names []string
	new(options).flagSet().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	testbed.ExpectDocumented(t, "../../docs/simulator.md", "Flags", names)
}
