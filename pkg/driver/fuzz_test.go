package driver

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/golang/mock/gomock"
	"google.golang.org/grpc/codes"

	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/mock"
)

// expectRejection wants a message that names a cause, and whose length does not depend on the input's.
func expectRejection(t *testing.T, err error, code codes.Code, anyOf ...string) {
	t.Helper()
	expectCode(t, err, code)
	named := slices.ContainsFunc(anyOf, func(word string) bool { return strings.Contains(err.Error(), word) })
	if !named || utf8.RuneCountInString(err.Error()) > 2500 {
		t.Fatalf("the message names none of %q, or is long (%d bytes): %.300s", anyOf, len(err.Error()), err)
	}
}

// fuzzClass gives parse maps that are written as lines of KEY:VALUE. What it accepts, it must read alike
// with spaces around each value. check sees each result.
func fuzzClass[Class any](f *testing.F, parse func(parameters) (Class, error), check func(*testing.T, Class), seeds ...string) {
	f.Helper()
	for _, seed := range append(seeds, "", "tagSpecification_1:a={{ .X }}\ntagSpecification_2:b=", strings.Repeat("k", 3000)+":"+strings.Repeat("v", 3000)) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		given, padded := parameters{}, parameters{}
		for line := range strings.Lines(strings.ToValidUTF8(text, "")) { // gRPC rejects other text.
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
			given[key], padded[key] = value, " \t"+value+"\r\n"
		}
		class, err := parse(given)
		again, paddedErr := parse(padded)
		if fmt.Sprint(err) != fmt.Sprint(paddedErr) || !reflect.DeepEqual(class, again) {
			t.Fatalf("got %+v, %v; and with spaces %+v, %v", class, err, again, paddedErr)
		}
		if err != nil {
			expectRejection(t, err, codes.InvalidArgument, "parameter", "lock", "tag")
			return
		}
		check(t, class)
	})
}

func expectValidClass(t *testing.T, class volumeClass) {
	t.Helper()
	if !slices.Contains(cloud.VolumeTypes(), class.volumeType) || (class.iops > 0 && class.iopsPerGiB > 0) || min(class.iops, class.iopsPerGiB, class.throughput) < 0 {
		t.Fatalf("accepted %+v", class)
	}
	limits := class.volumeType.Limits()
	for _, size := range []cloud.GiB{limits.MinSize, limits.MaxSize} {
		spec, err := class.spec("pvc-1", size)
		switch {
		case err != nil:
			expectRejection(t, err, codes.InvalidArgument, "iops", "IOPS", "throughput")
		case spec.IOPS != 0 && (spec.IOPS < limits.MinIOPS || spec.IOPS > limits.MaxIOPS),
			int64(spec.IOPS) > max(class.askedIOPS(size), int64(limits.DefaultIOPS)) && !class.raiseIOPS,
			spec.Throughput != 0 && (spec.Throughput < limits.MinThroughput || spec.Throughput > limits.MaxThroughput),
			spec.KMSKeyID != "" && !spec.Encrypted:
			t.Fatalf("%+v would ask EC2 for %+v", class, spec)
		}
	}
}

func FuzzStorageClass(f *testing.F) {
	fuzzClass(f, parseClass, func(t *testing.T, class volumeClass) {
		t.Helper()
		expectValidClass(t, class)
		if carried, err := parseVolumeContext(class.contextParameters.context()); err != nil || carried.contextParameters != class.contextParameters {
			t.Fatalf("the node would read %+v as %+v, %v", class.contextParameters, carried.contextParameters, err)
		}
	}, "type:IO2\niopsPerGB:2147483647\nallowAutoIOPSPerGBIncrease:True", "iops:4000\nthroughput:1000\nkmsKeyId:alias/a\nencrypted:false",
		"fsType:xfs\nblockSize:4k\ninodeSize:512\nbytesPerInode:1m\nnumberOfInodes:4095m", "ext4BigAlloc:true\next4ClusterSize:16384\nTYPE:gp2\ntype:gp3")
}

func FuzzAttributesClass(f *testing.F) {
	fuzzClass(f, parseAttributes, func(t *testing.T, a attributes) {
		t.Helper()
		expectValidClass(t, a.applyTo(volumeClass{volumeType: cloud.GP3, iopsPerGiB: 50}))
		for _, key := range a.untag {
			expectUsersKey(t, key)
		}
	}, "volumeType:io1\niops:100", "type:gp3\nthroughput:125\nallowAutoIOPSIncreaseOnModify:true", "tagDeletion_1:old\ntagDeletion_2:CSIVolumeName")
}

func expectValidLock(t *testing.T, lock cloud.SnapshotLock) {
	t.Helper()
	if lock != (cloud.SnapshotLock{}) && (lock.Mode == "" || (lock.Days > 0) == !lock.Until.IsZero() || lock.Days > 36500 || lock.CoolOffHours > 72 ||
		(lock.CoolOffHours > 0 && lock.Mode != cloud.Compliance)) {
		t.Fatalf("accepted %+v", lock)
	}
}

func snapshotSeeds() []string {
	return []string{
		"lockMode:Compliance\nlockDuration:36500\nlockCoolOffPeriod:72", "lockMode:governance\nlockExpirationDate:2030-12-31t23:59:59z",
		"fastSnapshotRestoreAvailabilityZones:us-west-2b, US-WEST-2A,us-west-2b\noutpostArn:arn:aws:outposts:us-west-2:111122223333:outpost/op-0a",
	}
}

func FuzzSnapshotClass(f *testing.F) {
	fuzzClass(f, parseSnapshotClass, func(t *testing.T, class snapshotClass) {
		t.Helper()
		expectValidLock(t, class.lock)
		if again, err := parseZoneNames(strings.Join(class.fastRestoreZones, ",")); err != nil || !slices.Equal(again, class.fastRestoreZones) {
			t.Fatalf("%q reads back as %q, %v", class.fastRestoreZones, again, err)
		}
		if again, _ := cloud.ParseOutpost(class.outpost.ARN()); again != class.outpost {
			t.Fatalf("%+v reads back as %+v", class.outpost, again)
		}
	}, snapshotSeeds()...)
}

func FuzzGroupClass(f *testing.F) {
	c := newController(Config{Controller: &ControllerConfig{}})
	fuzzClass(f, func(given parameters) (cloud.SnapshotSpec, error) {
		spec, _, err := c.memberSpec("group", given)
		return spec, err
	}, func(t *testing.T, spec cloud.SnapshotSpec) {
		t.Helper()
		expectValidLock(t, spec.Lock)
		if len(spec.Tags) >= 50 || spec.Tags[0] != (cloud.Tag{Key: "ebs.csi.aws.com/cluster", Value: "true"}) {
			t.Fatalf("got the tags %v", spec.Tags)
		}
		for _, tag := range spec.Tags[1:] {
			expectUsersKey(t, tag.Key)
		}
	}, append(snapshotSeeds(), "csi.storage.k8s.io/volumegroupsnapshot/name:g\ntagSpecification:a={{ .VolumeGroupSnapshotName }}")...)
}

func expectUsersKey(t *testing.T, key string) {
	t.Helper()
	for _, reserved := range []string{"aws:", "kubernetes.io", "ebs.csi.aws.com/"} {
		if len(key) >= len(reserved) && strings.EqualFold(key[:len(reserved)], reserved) {
			t.Fatalf("accepted the key %q", key)
		}
	}
	if key == "" || utf8.RuneCountInString(key) > 128 || !utf8.ValidString(key) || strings.EqualFold(key, "CSIVolumeName") || strings.EqualFold(key, "CSIVolumeSnapshotName") {
		t.Fatalf("accepted the key %q", key)
	}
}

func FuzzTagTemplate(f *testing.F) {
	for _, seed := range []string{
		"plain = text", `a={{ .PVCName | field "-" 1 | toUpper }}`, `a={{ if .PVCName | contains "db" }}{{ substring 0 2 .PVCName }}{{ else }}x{{ end }}`,
		`a={{ printf "%-9q %999v" .PVCName . }}`, `a={{ $x := println . }}{{ $x = print $x $x }}{{ slice $x (index "d" $x) }}`, "\xff=x", "CſIVolumeName=x",
		`a={{ define "value" }}{{ range 99 }}{{ end }}{{ end }}`, `a={{ with len .PVName }}{{ lastIndex "" "x" | eq . }}{{ end }}`, "aws:x=y",
	} {
		f.Add(seed, "data-db-0")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		fill := templateRunner(pvcNames{PVCName: name})
		key, template, _ := strings.Cut(text, "=")
		if value, _ := fill(template); len(value) > maxTemplateBytes {
			t.Fatalf("made %d bytes", len(value))
		}
		tags, err := tagTemplates{text}.render(fill, false)
		if err != nil {
			expectRejection(t, err, codes.InvalidArgument, "tag")
			return
		}
		expectUsersKey(t, tags[0].Key)
		value := tags[0].Value
		if tags[0].Key != strings.TrimSpace(key) || utf8.RuneCountInString(value) > 256 || !utf8.ValidString(value) || strings.ContainsAny(value, "\x00\x1b") ||
			(!strings.Contains(template, "{{") && value != strings.TrimSpace(template)) {
			t.Fatalf("got %q", tags)
		}
		if again, err := (tagTemplates{text}).render(fill, false); err != nil || !slices.Equal(again, tags) {
			t.Fatalf("got %q, and on a retry %q, %v", tags, again, err)
		}
	})
}

// expectPaging follows tokens from one that may be made up. Unless that is rejected, the pages must hold
// just the ids that sort after the one that it names.
func expectPaging(t *testing.T, ids []string, token string, size int32, page func(token string) (ids []string, next string, err error)) {
	t.Helper()
	_, last, _ := strings.Cut(token, tokenSeparator)
	var got []string
	for pages := 0; pages == 0 || token != ""; pages++ {
		listed, next, err := page(token)
		if err != nil && pages == 0 && token != "" {
			expectRejection(t, err, codes.Aborted, "starting_token")
			return
		}
		if err != nil || pages > len(ids) || (size > 0 && len(listed) > int(size)) {
			t.Fatalf("page %d is %v, %v", pages, listed, err)
		}
		got, token = append(got, listed...), next
	}
	if want := slices.DeleteFunc(slices.Sorted(slices.Values(ids)), func(id string) bool { return id <= last }); !slices.Equal(got, want) {
		t.Fatalf("after %q got %v, want %v", last, got, want)
	}
}

func FuzzVolumePageToken(f *testing.F) {
	for _, seed := range []string{"", "X:after:vol-0b", ":after:us-east-1/vol-0", "vol-0a", "X:after:VOL-0A", "after::after:vol-0b", "X:after:vol-0a:after:vol-0b"} {
		f.Add(seed, uint8(2), true)
	}
	ids := []string{"vol-0c", "us-east-1/vol-0a", "vol-0a", "111122223333/eu-west-1/vol-0f", "vol-0b"}
	list := func() (volumes []cloud.Report, errs error) {
		for _, id := range ids {
			handle, err := cloud.ParseHandle(id)
			volumes, errs = append(volumes, cloud.Report{Volume: cloud.Volume{Handle: handle}}), errors.Join(errs, err)
		}
		return volumes, errs
	}
	f.Fuzz(func(t *testing.T, token string, size uint8, restarts bool) {
		synctest.Test(t, func(t *testing.T) { // The listings' timers end with it.
			p := newVolumePaginator()
			expectPaging(t, ids, token, int32(size), func(token string) (listed []string, _ string, _ error) {
				if restarts {
					p = newVolumePaginator()
				}
				volumes, next, err := p.page(&csi.ListVolumesRequest{MaxEntries: int32(size), StartingToken: token}, "", list)
				for _, volume := range volumes {
					listed = append(listed, volume.Handle.String())
				}
				return listed, next, err
			})
		})
	})
}

func FuzzSnapshotPageToken(f *testing.F) {
	for _, seed := range []string{"", "after:snap-0b", "after:snap-0", "snap-0a", "after:snap-0a\n"} {
		f.Add(seed, uint8(2))
	}
	ids := []string{"snap-0c", "snap-0a", "snap-1", "snap-0b", "snap-ff"}
	var snapshots []cloud.Snapshot
	for _, id := range ids {
		snapshots = append(snapshots, cloud.Snapshot{Handle: cloud.SnapshotHandle{ID: cloud.SnapshotID(id)}})
	}
	f.Fuzz(func(t *testing.T, token string, size uint8) {
		m := newMocked(t, Config{})
		client := mock.NewMockSnapshots(m.mocks)
		client.EXPECT().ListSnapshots(gomock.Any(), gomock.Any()).AnyTimes().Return(snapshots, nil)
		m.backends.EXPECT().All(gomock.Any()).AnyTimes().Return([]cloud.Location{{}}, nil)
		m.backends.EXPECT().Snapshots(gomock.Any(), gomock.Any()).AnyTimes().Return(client, nil)
		expectPaging(t, ids, token, int32(size), func(token string) (listed []string, _ string, _ error) {
			reply, err := m.ListSnapshots(t.Context(), &csi.ListSnapshotsRequest{MaxEntries: int32(size), StartingToken: token})
			for _, entry := range reply.GetEntries() {
				listed = append(listed, entry.GetSnapshot().GetSnapshotId())
			}
			return listed, reply.GetNextToken(), err
		})
	})
}
