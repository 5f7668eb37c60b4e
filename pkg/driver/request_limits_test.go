package driver

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/golang/mock/gomock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
	"github.com/zonal-csi/zonal/pkg/mounter"
)

func numbered(count int, key, value string) parameters {
	entries := parameters{}
	for i := range count {
		entries[fmt.Sprint(key, i)] = fmt.Sprint(value, i)
	}
	return entries
}

func TestRequestPassesAtEachLimitAndIsRejectedJustPastIt(t *testing.T) {
	text := func(n int) string { return strings.Repeat("s", n) }
	topologies := func(n int) []*csi.Topology { return slices.Repeat(testbed.Zones("us-west-2a"), n) }
	for _, test := range []struct {
		field   string
		limit   int
		request func(n int) proto.Message
	}{
		{"requisite", maxTopologies, func(n int) proto.Message {
			return &csi.CreateVolumeRequest{AccessibilityRequirements: &csi.TopologyRequirement{Requisite: topologies(n)}}
		}},
		{"preferred", maxTopologies, func(n int) proto.Message {
			return &csi.CreateVolumeRequest{AccessibilityRequirements: &csi.TopologyRequirement{Preferred: topologies(n)}}
		}},
		{"segments", maxSegments, func(n int) proto.Message {
			return &csi.GetCapacityRequest{AccessibleTopology: &csi.Topology{Segments: numbered(n, "k", "v")}}
		}},
		{"parameters", maxMapEntries, func(n int) proto.Message { return &csi.CreateSnapshotRequest{Parameters: numbered(n, "k", "v")} }},
		{"publish_context", maxMapEntries, func(n int) proto.Message { return &csi.NodeStageVolumeRequest{PublishContext: numbered(n, "k", "v")} }},
		{"secrets", maxMapEntries, func(n int) proto.Message { return &csi.DeleteVolumeRequest{Secrets: numbered(n, "k", "v")} }},
		{"secrets", maxMapBytes, func(n int) proto.Message { return &csi.DeleteVolumeRequest{Secrets: parameters{"k": text(n - 1)}} }},
		{"volume_context", maxStringBytes, func(n int) proto.Message {
			return &csi.NodePublishVolumeRequest{VolumeContext: parameters{"k": text(n)}}
		}},
		{"mutable_parameters", maxStringBytes, func(n int) proto.Message { return &csi.CreateVolumeRequest{MutableParameters: parameters{text(n): ""}} }},
		{"base_snapshot_id", maxStringBytes, func(n int) proto.Message { return &csi.GetMetadataDeltaRequest{BaseSnapshotId: text(n)} }},
		{"mount_flags", maxStringBytes, func(n int) proto.Message {
			return &csi.NodeStageVolumeRequest{VolumeCapability: testbed.Mount("", text(n))}
		}},
		{"mount_flags", maxMountFlags, func(n int) proto.Message {
			return &csi.NodeStageVolumeRequest{VolumeCapability: testbed.Mount("", make([]string, n)...)}
		}},
		{"volume_capabilities", maxCapabilities, func(n int) proto.Message {
			return &csi.CreateVolumeRequest{VolumeCapabilities: slices.Repeat([]*csi.VolumeCapability{testbed.Block()}, n)}
		}},
		{"source_volume_ids", maxListEntries, func(n int) proto.Message {
			return &csi.CreateVolumeGroupSnapshotRequest{SourceVolumeIds: make([]string, n)}
		}},
	} {
		expectCode(t, checkLimits(test.request(test.limit)), codes.OK)
		err := checkLimits(test.request(test.limit + 1))
		expectCode(t, err, codes.InvalidArgument, test.field, fmt.Sprint("the limit is ", test.limit))
		encoded, _ := proto.Marshal(test.request(test.limit))
		expectCode(t, checkEncoded(encoded, test.request(1).ProtoReflect().Descriptor()), codes.OK)
		if strings.Contains(err.Error(), "sss") {
			t.Errorf("%s is quoted", test.field)
		}
	}
}

func TestServerRejectsPastALimitBeforeAskingTheCloud(t *testing.T) {
	client, _ := serve(t, newMocked(t, Config{}))
	_, err := client.DeleteVolume(t.Context(), &csi.DeleteVolumeRequest{VolumeId: volumeID + strings.Repeat(" ", maxStringBytes)})
	expectCode(t, err, codes.InvalidArgument, "volume_id", "limit")
	_, err = client.DeleteVolume(t.Context(), &csi.DeleteVolumeRequest{VolumeId: strings.Repeat("v", maxRequestBytes)})
	expectCode(t, err, codes.ResourceExhausted, fmt.Sprint(maxRequestBytes))
}

func TestLongErrorKeepsItsStartAndItsAdvice(t *testing.T) {
	m := newMocked(t, Config{})
	client, _ := serve(t, m)
	m.backends.EXPECT().Volumes(gomock.Any(), gomock.Any()).Return(nil, invalid("what failed: %s: what to do", strings.Repeat("é", maxStringBytes)))
	_, err := client.DeleteVolume(t.Context(), &csi.DeleteVolumeRequest{VolumeId: volumeID})
	expectCode(t, err, codes.InvalidArgument, "what failed", "what to do")
	if message := status.Convert(err).Message(); len(message) > maxMessageBytes || strings.ContainsRune(message, utf8.RuneError) {
		t.Fatalf("got %d bytes: %.100q", len(message), message)
	}
}

func TestTemplateThatWouldRunAwayIsRejectedByTheLimitsName(t *testing.T) {
	const long = `{{ $x := printf "%999d%999d%999d%999d" 1 1 1 1 }}`
	for text, words := range map[string]string{
		`{{ range 1000000000000 }}{{ end }}`:                                     "without end",
		`{{ with 1 }}{{ else with 2 }}{{ else }}{{ range 9 }}{{ end }}{{ end }}`: "without end",
		`{{ define "value" }}{{ template "value" }}{{ end }}`:                    "without end",
		`{{ define "a" }}{{ range 9 }}{{ end }}{{ end }}`:                        "without end",
		`{{ block "a" . }}{{ template "a" }}{{ end }}`:                           "without end",
		`{{ printf "%*d" 999999 1 }}`:                                            "999",
		`{{ printf "%.[1]1000f" 1.0 }}`:                                          "999",
		`{{ printf (print "%" 100 "000d") 1 }}`:                                  "999",
		long + `{{ $x }}{{ $x }}`:                                                "4096",
		long + `{{ printf "` + strings.Repeat("% #[1]x", 500) + `" $x }}`:        "32",
		long + `{{ print` + strings.Repeat(" $x", 1000) + ` }}`:                  "65536",
		long + `{{ $x` + strings.Repeat(" | toUpper", 300) + ` | len }}`:         "65536",
		long + strings.Repeat(`{{ field "" 0 $x }}`, 200):                        "65536",
		`{{ "ab"` + strings.Repeat(` | printf "%[1]s%[1]s"`, 100) + ` | len }}`:  "4096",
		strings.Repeat("x", maxTemplateBytes+1):                                  "4096",
	} {
		if _, err := templateRunner(pvcNames{})(text); err == nil || !strings.Contains(err.Error(), words) || len(err.Error()) > maxTemplateErrorBytes {
			t.Errorf("%.80s: got %v, want %q", text, err, words)
		}
	}
}

func TestGroupWithTooManyTagsIsRejected(t *testing.T) {
	class := parameters{}
	for key, name := range numbered(ec2tag.MaxPerResource, "tagSpecification_", "key") {
		class[key] = name + "=v"
	}
	_, _, err := tagging(t, "", false).memberSpec("group", class)
	expectCode(t, err, codes.InvalidArgument, "EC2 takes 50")
}

func TestDocsStateTheLimits(t *testing.T) {
	const page = "../../docs/reference/maximum-sizes.md"
	testbed.ExpectLimits(t, page, "Requests", map[string]int{
		"Request size": maxRequestBytes, "Topologies": maxTopologies, "Keys in a topology": maxSegments,
		"Entries in a map": maxMapEntries, "Size of a map": maxMapBytes, "Length of a string": maxStringBytes,
		"Volume capabilities": maxCapabilities, "Mount flags": maxMountFlags, "Entries in another list": maxListEntries,
		"Length of an error": maxMessageBytes, "Length of an attach or detach error": maxAttachMessageBytes,
		"Length of a logged field": maxLoggedBytes, "Entries in a request": maxTotalEntries,
	})
	testbed.ExpectLimits(t, page, "Requests in memory", map[string]int{
		"Part of a request that is not counted": unreservedBytes, "All requests together": maxReservedBytes,
		"Most that one request counts as": maxReservationBytes, "Part of a request that arrives before it is read": streamWindowBytes,
	})
	testbed.ExpectLimits(t, page, "Tag templates", map[string]int{
		"Length of a text": maxTemplateBytes, "Work": maxTemplateWork, "Verbs in a `printf`": maxVerbs, "Width or precision": maxVerbWidth,
	})
	testbed.ExpectLimits(t, page, "Filesystem tools", map[string]int{"`mkfs`, `fsck` and resize commands at once": mounter.DefaultMaxTools})
}
