package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

func TestOptionsAreReadAsTyped(t *testing.T) {
	o, err := parseOptions([]string{"--expansion-mode", "Offline", "Controller", "--default-zone= US-West-2A", "--zone-fallback=True", "--batching=false", "-v=0"})
	if err != nil {
		t.Fatal(err)
	}
	if o.mode != controllerMode || o.config.Expansion != mounter.Offline || o.mounter.Expansion != mounter.Offline ||
		o.controller.DefaultZone != "us-west-2a" || !o.controller.ZoneFallback || o.config.Name != "ebs.csi.aws.com" {
		t.Fatalf("got %+v", o)
	}
}

func TestLabelerIsReadAsTyped(t *testing.T) {
	o, err := parseOptions([]string{"metadatalabeler", "--metadata-sources=Metadata-Labeler, kubernetes"})
	if err != nil || o.mode != labelerMode || o.metadataSources[0] != labelerSource {
		t.Fatalf("got %+v, %v", o, err)
	}
}

func TestFlagsThatChangeNothingAreAccepted(t *testing.T) {
	if _, err := parseOptions([]string{"--windows-host-process=False", "--log-text-split-stream", "--log-json-info-buffer-size=2Ki"}); err != nil {
		t.Fatal(err)
	}
}

func TestAnEmptyValueMeansTheDefault(t *testing.T) {
	o, err := parseOptions([]string{"--metadata-sources=", "--logging-format=", "--fsck-policy=never", "--fsck-policy= "})
	if err != nil || strings.Join(o.metadataSources, ",") != "imds,kubernetes" || o.mounter.Fsck != mounter.FsckAuto {
		t.Fatalf("got %+v, %v", o, err)
	}
}

func TestHarmlessOptionsDoNotStopTheDriver(t *testing.T) {
	o, err := parseOptions([]string{
		"node", "", "--legacy-xfs", "true", "--volume-attach-limit=-2", "--reserved-volume-attachments=2", "--csi-mount-point-prefix=var/lib",
		"--modify-volume-request-handler-timeout=0s", "--k8s-tag-cluster-id=" + strings.Repeat("c", 106),
	})
	if err != nil || o.mode != nodeMode || !o.mounter.LegacyXFS || o.attachLimit != unset || o.mountPrefix != "/var/lib" {
		t.Fatalf("got %+v, %v", o, err)
	}
}

func TestFlagThatResemblesNoneGetsNoSuggestion(t *testing.T) {
	if _, err := parseOptions([]string{"--feature-gates=A=true"}); err == nil || strings.Contains(err.Error(), "did you mean") {
		t.Fatalf("got %v", err)
	}
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"controler":                                               "did you mean \"controller\"",
		"metadataLabler":                                          "did you mean \"metadataLabeler\"",
		"--windows-host-process":                                  "not supported",
		"--logging-format=jsn":                                    "did you mean \"json\"",
		"--http-endpoint=3301":                                    "HOST:PORT",
		"--usage-endpoint=3310":                                   "such as :3310",
		"--http-endpoint=:1 --metrics-key-file=k":                 "each other",
		"--metrics-cert-file=c --metrics-key-file=k":              "need --http-endpoint",
		"node controller":                                         "one mode",
		"--zone-fallback false":                                   "after =",
		"--zone-falback":                                          "did you mean --zone-fallback",
		"-endpoint=unix:///x":                                     "did you mean --endpoint",
		"--expansion-mode=offlin":                                 "did you mean \"offline\"",
		"--driver-name=not_valid!":                                "--driver-name",
		"--default-zone=us-west-2":                                "zone name",
		"--default-zone=a":                                        "zone name",
		"--topology-keys=acount":                                  "did you mean \"account\"",
		"--topology-labels=a/b/c":                                 "not a topology key",
		"--topology-segments=site":                                "KEY=VALUE",
		"--topology-segments=site=a,site=b":                       "two values",
		"--topology-segments=topology.kubernetes.io/zone=a":       "metadata",
		"--read-lag-bound=0s":                                     "above 0",
		"--max-filesystem-tools=0":                                "at least 1",
		"--volume-attach-limit=5 --reserved-volume-attachments=1": "exclude each other",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestDocsListEveryFlag(t *testing.T) {
	var names []string
	new(options).flagSet().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	testbed.ExpectDocumented(t, "../../docs/reference/flags.md", "Flags", names)
}
