package main

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
)

// departure is one way for AWS to break an assumption: a switch of the simulator, a fault or a rewrite.
type departure struct {
	config func(*sim.Config)
	fault  sim.Fault
	rewrite
}

func without(parameter string) func(url.Values) { return func(form url.Values) { form.Del(parameter) } }

func with(parameter, value string) func(url.Values) {
	return func(form url.Values) { form.Set(parameter, value) }
}

func replacing(parameter, from, to string) func(url.Values) {
	return func(form url.Values) {
		if form.Has(parameter) {
			form.Set(parameter, regexp.MustCompile(from).ReplaceAllString(form.Get(parameter), to))
		}
	}
}

func asks(action string, change func(url.Values)) departure {
	return departure{rewrite: rewrite{action: action, request: change}}
}

func answers(action, from, to string) departure {
	return departure{rewrite: rewrite{action: action, from: from, to: to}}
}

// succeeds turns every answer to an action into a success.
func succeeds(action string) departure {
	return departure{rewrite: rewrite{action: action, status: http.StatusOK}}
}

func refuses(action, code string) departure {
	return departure{fault: sim.Fault{Action: action, Kind: sim.Refuse, Code: code}}
}

func departures() map[string]departure {
	slowReads := departure{config: func(c *sim.Config) { c.ReadLag = 15 * time.Second }}
	noToken := asks("", without("ClientToken"))
	noConditions := asks("AssumeRole", without("Policy"))
	return map[string]departure{
		"attach-lag":              slowReads,
		"attach-mapping":          asks("AttachVolume", with("Device", "/dev/sdz")),
		"attach-time":             answers("DescribeVolumes", `<attachTime>\d{4}`, "<attachTime>1999"),
		"attach-twice":            succeeds("AttachVolume"),
		"attach-device-in-use":    answers("AttachVolume", "already in use", "taken"),
		"attach-other-zone":       asks("CreateVolume", with("AvailabilityZone", region+"a")),
		"attach-missing-instance": refuses("AttachVolume", "InvalidParameterValue"),
		"attach-then-delete":      succeeds("DeleteVolume"),
		"attach-detach-available": answers("DetachVolume", "available", "detaching"),
		"attach-detach-other":     asks("DetachVolume", without("InstanceId")),
		"attach-multi":            asks("CreateVolume", without("MultiAttachEnabled")),
		"attach-group-snapshot":   asks("CreateSnapshots", without("InstanceSpecification.ExcludeDataVolumeId.1")),
		"attach-detach-root":      answers("DetachVolume", "root volume", "volume"),
		"attach-limit":            answers("DescribeInstanceTypes", `<maximumEbsAttachments>\d+`, "<maximumEbsAttachments>28"),
		"attach-terminated":       answers("AttachVolume", "InvalidInstanceID.NotFound", "InvalidParameterValue"),

		"snapshot-in-use":          asks("RegisterImage", without("BlockDeviceMapping.1.Ebs.SnapshotId")),
		"snapshot-rate":            {config: func(c *sim.Config) { c.Timing.SnapshotGap = 0 }},
		"snapshot-restore":         asks("CreateVolume", without("SnapshotId")),
		"snapshot-restore-smaller": asks("CreateVolume", with("Size", "2")),
		"snapshot-missing":         succeeds("DeleteSnapshot"),
		"snapshot-lock":            answers("DeleteSnapshot", "(?i)locked", "Protected"),
		"snapshot-fast-restore":    {fault: sim.Fault{Action: "EnableFastSnapshotRestores", Kind: sim.Fail, Skip: 1}},
		"blocks-list":              answers("blocks", "524288", "1048576"),
		"blocks-unrelated":         succeeds("changedblocks"),
		"blocks-bad-token":         answers("blocks", "INVALID_PAGE_TOKEN", "INVALID_PARAMETER_VALUE"),
		"blocks-missing":           refuses("ListSnapshotBlocks", "ValidationException"),

		"snapshot-copy":            answers("DescribeSnapshots", "vol-ffffffff", "vol-0123456789abcdef0"),
		"snapshot-copy-lag":        slowReads,
		"snapshot-copy-missing":    refuses("CopySnapshot", "InvalidParameterValue"),
		"snapshot-copy-cancel":     refuses("DeleteSnapshot", "IncorrectState"),
		"snapshot-completion-time": answers("DescribeSnapshots", "<completionTime>[^<]*</completionTime>", ""),
		"kms-snapshot-copy":        asks("CopySnapshot", without("Encrypted")),
		"kms-snapshot-copy-key":    asks("CopySnapshot", without("KmsKeyId")),
		"share-copy":               slowReads,
		"share-managed-key":        succeeds("ModifySnapshotAttribute"),

		"modify-expand":      {fault: sim.Fault{Action: "ModifyVolume", Kind: sim.Fail}},
		"modify-in-progress": {config: func(c *sim.Config) { c.Timing.Modify, c.Timing.Optimize = sim.Span{}, sim.Span{} }},
		"modify-shrink":      asks("ModifyVolume", without("Size")),
		"modify-type":        asks("ModifyVolume", without("Throughput")),
		"modify-never":       refuses("DescribeVolumesModifications", "InvalidVolumeModification.NotFound"),

		"token-repeat":         noToken,
		"token-other-size":     noToken,
		"token-deleted-volume": noToken,
		"token-other-zone":     asks("CreateVolume", with("AvailabilityZone", region+"a")),
		"token-other-tags":     noToken,
		"create-tags":          answers("DescribeVolumes", "<tagSet>.*</tagSet>", ""),
		"create-zone-id":       asks("CreateVolume", with("AvailabilityZoneId", "usw2-az3")),
		"create-unknown-zone":  refuses("CreateVolume", "InvalidParameterValue"),
		"create-invalid":       asks("CreateVolume", without("MultiAttachEnabled")),
		"create-gp3-defaults":  asks("CreateVolume", with("Throughput", "250")),
		"create-gp3-low-iops":  answers("DescribeVolumes", "<iops>3000", "<iops>500"),
		"create-maximum-iops":  answers("CreateVolume", "maximum is", "the limit is"),
		"delete-twice":         {fault: sim.Fault{Action: "DeleteVolume", Kind: sim.Refuse, Code: "VolumeInUse", Skip: 1}},
		"copy-in-progress":     {fault: sim.Fault{Action: "CopyVolumes", Kind: sim.Refuse, Code: "InvalidParameterValue", Skip: 1}},
		"delete-missing":       succeeds("DeleteVolume"),

		"lag-volumes":   slowReads,
		"lag-snapshots": slowReads,
		"filter-missing-id": asks("DescribeVolumes", func(form url.Values) {
			if form.Has("Filter.1.Value.2") {
				form.Set("VolumeId.1", form.Get("Filter.1.Value.1"))
			}
		}),
		"filter-200-values": asks("DescribeVolumes", func(form url.Values) {
			if form.Has("Filter.1.Value.200") {
				form.Set("Filter.1.Value.201", "one more")
			}
		}),
		"filter-escapes":      asks("DescribeVolumes", replacing("Filter.1.Value.1", `\\`, "")),
		"filter-one-page":     answers("DescribeInstances", "</DescribeInstancesResponse>", "<nextToken>more</nextToken>$0"),
		"pages":               answers("DescribeVolumes", "<nextToken>.*</nextToken>", ""),
		"pages-bad-token":     asks("DescribeVolumes", without("NextToken")),
		"status-missing-id":   answers("DescribeVolumeStatus", "vol-[0-9a-f]+", "that you named"),
		"status-ok":           answers("DescribeVolumeStatus", "io-enabled", "enabled"),
		"tags-change":         asks("DeleteTags", with("Tag.1.Value", "")),
		"tags-missing-volume": succeeds("DeleteTags"),
		"tags-concurrent":     asks("CreateTags", replacing("Tag.1.Key", "3", "2")),
		"date-header":         answers("CreateVolume", `<createTime>\d{4}`, "<createTime>1999"),
		"instance-type-limit": answers("DescribeInstanceTypes", "shared", "dedicated"),

		"iam-unknown-key":      answers("", "AuthFailure", "InvalidAccessKeyId"),
		"iam-caller":           answers("DescribeSnapshots", sim.DefaultAccount, "444455556666"),
		"iam-missing-role":     asks("AssumeRole", with("RoleArn", testRole)),
		"iam-dry-run":          asks("DeleteVolume", without("DryRun")),
		"iam-request-tag":      noConditions,
		"iam-resource-tag":     noConditions,
		"iam-missing-resource": succeeds("DeleteVolume"),
		"iam-snapshot-copy":    noConditions,
		"iam-blocks-denied":    noConditions,

		"signature-wrong":   answers("", "SignatureDoesNotMatch", "InvalidSignature"),
		"signature-old":     succeeds("DescribeAvailabilityZones"),
		"signature-missing": answers("", "MissingAuthenticationToken", "MissingParameter"),

		"kms-blocks-denied": answers("blocks", "DEPENDENCY_ACCESS_DENIED", "UNAUTHORIZED_ACCOUNT"),
		"kms-key-arn":       answers("DescribeVolumes", "<kmsKeyId>[^<]*", "<kmsKeyId>alias/contract"),
		"kms-restore":       answers("DescribeVolumes", "<encrypted>true", "<encrypted>false"),
		"kms-copy":          answers("DescribeVolumes", "<sourceVolumeId>[^<]*", "<sourceVolumeId>"),
		"kms-unusable-key":  asks("CreateVolume", without("KmsKeyId")),

		"imds-identity":   answers("document", "instanceType", "type"),
		"imds-zone-id":    {rewrite: rewrite{action: "availability-zone-id", status: http.StatusNotFound}},
		"imds-devices":    answers("block-device-mapping", "ami|root", "ebs0"),
		"imds-no-outpost": {rewrite: rewrite{action: "outpost-arn", status: http.StatusForbidden}},
	}
}

func (d departure) run(t *testing.T, c check) (r result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config := usual()
		if d.config != nil {
			d.config(&config)
		}
		f := newProxy(t, config)
		s := simulate(t, f)
		f.rewrite = d.rewrite
		if d.fault.Action != "" {
			testutil.NoError(t, f.Inject(d.fault))
		}
		r = s.runCheck(t.Context(), c)
	})
	return r
}

func TestEachCheckFailsWhenAWSBehavesOtherwise(t *testing.T) {
	all := departures()
	for _, c := range allChecks() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d, has := all[c.name]
			if !has {
				t.Fatal("add a departure that makes this check fail")
			}
			r := d.run(t, c)
			if t.Log(r.reason); r.verdict != broken {
				t.Errorf("the verdict is %q (%v)", r.verdict, r.cause)
			}
			// Each code that the check saw must matter to it. A lock is also known by its wording.
			for _, code := range slices.Compact(slices.Sorted(slices.Values(departure{}.run(t, c).codes))) {
				if code != "StatusNotFound" && code != "SnapshotLocked" && answers("", code, "Other").run(t, c).verdict != broken {
					t.Errorf("it does not fail when %s is renamed", code)
				}
			}
		})
	}
	if len(all) != len(allChecks()) {
		t.Errorf("there are %d departures for %d checks", len(all), len(allChecks()))
	}
}
