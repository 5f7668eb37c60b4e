package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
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

func TestInstancesAreEquippedAndThePolicyIsRead(t *testing.T) {
	const outpost = "arn:aws:outposts:us-west-2:111122223333:outpost/op-0123456789abcdef0"
	o, err := parseOptions([]string{
		"--instance=i-0000000a=us-west-2a", "--outpost=i-0000000A=" + outpost, "--ebs-cards=i-0000000a=2",
		"--max-iops=us-west-2a=16000", "--iam-policy=../../deploy/iam/policy.json", "--instance-tag=i-0000000a=team = a=b", "--clock-skew", "-5s",
	})
	if err != nil {
		t.Fatal(err)
	}
	if c := o.config; c.Instances[0].Outpost != outpost || c.Instances[0].Cards != 2 || c.MaxIOPS["us-west-2a"] != 16000 || c.Policy == nil ||
		c.Instances[0].Tags[0] != (sim.Tag{Key: "team", Value: "a=b"}) || c.ClockSkew != -5*time.Second {
		t.Fatalf("got %+v", c)
	}
}

func TestWorstCaseYieldsToOtherFlags(t *testing.T) {
	o, err := parseOptions([]string{"--worst-case", "--throttle-every=0", "--zonal-tokens=false", "--public-snapshots=3"})
	if err != nil {
		t.Fatal(err)
	}
	if c := o.config; c.ThrottleEvery != 0 || c.ZonalTokens || c.PublicSnapshots != 3 || !c.PageBeforeFilter || c.TokenTags != sim.TagsEchoed {
		t.Fatalf("got %+v", c)
	}
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"--regions=oregon": "region name", "--zone=us-west-2d": "zone such as", "--zone=us-west-2a=usw2-az9": "already taken",
		"--instance=i-0000000a": "instance such as", "--buckets=pool": `"pooled"`, "--quota-scale=0": "above 0", "serve": "unexpected argument",
		"--throttle-every=-1": "negative", "--optimize-time=-1s": "negative", "--throttle-share=5": "as in 0.05",
		"--outpost=i-0000000a=arn": "no instance", "--ebs-cards=i-00000000000000001=0": "1 to 16",
		"--instance-tag=team=storage": "tag such as", "--instance-tag=i-0000000a=team=storage": "no instance",
		"--iam-policy=": "no such file", "--iam-policy=main.go": "main.go: not an IAM policy in JSON: line 1",
	} {
		if _, err := parseOptions([]string{args}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestDocsListEveryFlag(t *testing.T) {
	var names []string
	new(options).flagSet().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	testbed.ExpectDocumented(t, "../../docs/contributing/simulator.md", "Flags", names)
}
