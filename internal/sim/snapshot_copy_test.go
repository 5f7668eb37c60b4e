package sim

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	west, east      = "us-west-2", "us-east-1"
	snapshotMissing = "InvalidSnapshot.NotFound"
)

func snapshotCopyInput(source, key string) *ec2.CopySnapshotInput {
	in := &ec2.CopySnapshotInput{
		SourceRegion: new(west), SourceSnapshotId: &source,
		TagSpecifications: []types.TagSpecification{{ResourceType: "snapshot", Tags: tagsOf("copy-of", source)}},
	}
	if key != "" {
		in.Encrypted, in.KmsKeyId = new(true), &key
	}
	return in
}

func (u user) tryCopySnapshot(source string) error {
	_, err := u.CopySnapshot(u.t.Context(), snapshotCopyInput(source, ""))
	return err
}

func (u user) copySnapshot(source, key string) Snapshot {
	u.t.Helper()
	out, err := u.CopySnapshot(u.t.Context(), snapshotCopyInput(source, key))
	u.expect("", err)
	return u.trueSnapshot(*out.SnapshotId)
}

func (u user) trueSnapshot(id string) Snapshot {
	all := u.cloud.Snapshots()
	return all[slices.IndexFunc(all, func(s Snapshot) bool { return s.ID == id })]
}

func (u user) shownSnapshot(id string) types.Snapshot {
	u.t.Helper()
	out, err := u.DescribeSnapshots(u.t.Context(), &ec2.DescribeSnapshotsInput{SnapshotIds: []string{id}})
	u.expect("", err)
	return out.Snapshots[0]
}

// snapshotUnder snapshots a new volume that has the given key, or none.
func (u user) snapshotUnder(key string) string {
	in := volumeInput("under " + key)
	if key != "" {
		in.Encrypted, in.KmsKeyId = new(true), &key
	}
	return u.snapshot(u.made(in).ID)
}

func slowSnapshots(config Config) Config {
	config.Timing.Snapshot = Span{Median: time.Minute}
	return config
}

func TestSnapshotCopyInheritsNothingButData(t *testing.T) {
	asUser(t, slowSnapshots(Config{}), func(u user) {
		there, source := u.in(east), u.snapshot(u.create("source"))
		u.expect("IncorrectState", there.tryCopySnapshot(source))
		time.Sleep(2 * time.Minute)
		_, lockErr := u.LockSnapshot(u.t.Context(), &ec2.LockSnapshotInput{SnapshotId: &source, LockMode: "governance", LockDuration: new(int32(1))})
		u.expect("", lockErr)
		_, fastErr := u.enableFast(source, "us-west-2a")
		u.expect("", fastErr)

		copied, duplicate := there.copySnapshot(source, ""), there.copySnapshot(source, "")
		if copied.ID == duplicate.ID || copied.State != statePending || copied.CopyOf != source || copied.Lock != nil || copied.FastRestoreZones != nil ||
			!reflect.DeepEqual(copied.Tags, []Tag{{"copy-of", source}}) {
			u.t.Fatalf("got %+v", copied)
		}
		time.Sleep(2 * time.Minute)
		if s := there.shownSnapshot(copied.ID); *s.VolumeId != "vol-ffffffff" || *s.VolumeSize != 10 || s.CompletionTime.Sub(*s.StartTime) != time.Minute {
			u.t.Fatalf("got %+v", s)
		}
		u.expectSnapshot(copied.ID, snapshotMissing)
		u.expect(snapshotMissing, there.tryCopySnapshot(copied.ID))
	})
}

func TestSnapshotCopyLimitIsPerDestination(t *testing.T) {
	for configured, limit := range map[int]int{0: 20, 2: 2} {
		asUser(t, Config{CopyLimit: configured}, func(u user) {
			source := u.snapshot(u.create("source"))
			u.inject(Fault{Action: "CopySnapshot", Kind: Stall})
			for range limit {
				u.expect("", u.in(east).tryCopySnapshot(source))
			}
			u.expect("ResourceLimitExceeded", u.in(east).tryCopySnapshot(source))
			u.expect("", u.in("eu-west-1").tryCopySnapshot(source))
			u.cloud.ClearFaults()
			u.expect("", u.in(east).tryCopySnapshot(source))
		})
	}
}

func TestSnapshotCopyEncryption(t *testing.T) {
	key := func(name, alias string) string { return keyARN(region{DefaultAccount, name}, alias) }
	for _, test := range []struct{ sourceKey, destination, key, want string }{
		{"", east, "", ""},
		{"", east, "alias/backup", key(east, "alias/backup")},
		{"alias/db", east, "", key(east, managedKey)},
		{"alias/db", west, "", key(west, "alias/db")},
		{"alias/db", east, key(east, "alias/backup"), key(east, "alias/backup")},
	} {
		asUser(t, Config{}, func(u user) {
			got := u.in(test.destination).copySnapshot(u.snapshotUnder(test.sourceKey), test.key)
			if got.State != stateCompleted || got.KMSKeyID != test.want || got.Encrypted != (test.want != "") {
				u.t.Errorf("%+v: got %+v", test, got)
			}
		})
	}
	asUser(t, Config{}, func(u user) {
		in := snapshotCopyInput(u.snapshotUnder("alias/db"), "")
		in.Encrypted = new(false)
		_, err := u.CopySnapshot(u.t.Context(), in)
		u.expect("InvalidParameterValue", err)
		in.Encrypted, in.KmsKeyId = nil, new("alias/backup")
		_, err = u.CopySnapshot(u.t.Context(), in)
		u.expect("InvalidParameterDependency", err)
	})
}

func TestSnapshotCopyFailsLate(t *testing.T) {
	for _, test := range []struct {
		key   string
		fault FaultKind
		words string
	}{
		{key: "not a key", words: "not accessible"},
		{key: "arn:aws:kms:us-west-2:111122223333:alias/backup", words: "not accessible"},
		{key: "alias/backup", fault: Fail, words: "not accessible"},
		{fault: Break, words: "told to fail"},
	} {
		asUser(t, slowSnapshots(Config{}), func(u user) {
			source := u.snapshotUnder("")
			time.Sleep(2 * time.Minute)
			if test.fault != "" {
				u.inject(Fault{Action: "CopySnapshot", Kind: test.fault})
			}
			id := u.in(east).copySnapshot(source, test.key).ID
			early := u.in(east).shownSnapshot(id)
			time.Sleep(2 * time.Minute)
			if late := u.in(east).shownSnapshot(id); early.StateMessage != nil || late.State != stateError || !strings.Contains(*late.StateMessage, test.words) {
				u.t.Errorf("%+v: got %+v, then %+v", test, early, late)
			}
		})
	}
}

func TestWhichSnapshotCopiesAreIncremental(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		u := newUser(t, config)
		volume := u.create("source")
		next := func(why, destination, key string, want bool) string {
			t.Helper()
			got := u.in(destination).copySnapshot(u.snapshot(volume), key)
			if got.Incremental != want {
				t.Errorf("%s: incremental is %t", why, got.Incremental)
			}
			return got.ID
		}
		next("within a region", west, "", true)
		next("the first", east, "", false)
		u.in(east).copySnapshot(u.snapshot(u.create("other")), "alias/other")
		second := next("the second", east, "", true)
		next("another destination", "eu-west-1", "", false)
		u.expect("", u.in(east).removeSnapshot(second))
		u.expect("", u.cloud.Close())
		u = newUser(t, config)
		next("the most recent was deleted", east, "", false)
		next("another key", east, "alias/backup", false)
		u.inject(Fault{Action: "CopySnapshot", Kind: Stall, Times: 1})
		next("the same key", east, "alias/backup", true)
		next("the most recent is pending", east, "alias/backup", false)
	})
}

func TestPendingCopyThatLosesItsSource(t *testing.T) {
	for name, lose := range map[string]func(user, string) error{
		"deleted":  user.removeSnapshot,
		"unshared": func(u user, id string) error { return u.share(id, nil, []string{partner}) },
	} {
		for needsSource, want := range map[bool]string{false: stateCompleted, true: stateError} {
			config := twoAccounts()
			config.CopyNeedsSource = needsSource
			asUser(t, config, func(u user) {
				source := u.snapshotUnder("")
				u.expect("", u.share(source, []string{partner}, nil))
				done := u.with("partner-key").copySnapshot(source, "")
				u.inject(Fault{Action: "CopySnapshot", Kind: Stall})
				pending := u.with("partner-key").copySnapshot(source, "")
				u.expect("", lose(u, source))
				u.cloud.ClearFaults()
				if got := u.trueSnapshot(pending.ID).State; got != want || u.trueSnapshot(done.ID).State != stateCompleted {
					u.t.Errorf("%s, needing its source %t: got %s", name, needsSource, got)
				}
			})
		}
	}
}

func TestSnapshotCopyIsAuthorizedOnSourceAndCopy(t *testing.T) {
	statements := []string{
		`{"Effect": "Allow", "Action": "ec2:CopySnapshot", "Resource": "arn:aws:ec2:us-west-2::snapshot/snap-*", "Condition": {"StringLike": {"aws:ResourceTag/of": "*"}}}`,
		`{"Effect": "Allow", "Action": "ec2:CopySnapshot", "Resource": "arn:aws:ec2:us-east-1::snapshot/*", "Condition": {"StringLike": {"aws:RequestTag/copy-of": "*"}}}`,
		`{"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "*", "Condition": {"StringEquals": {"ec2:CreateAction": "CopySnapshot"}}}`,
	}
	try := func(want string, statements []string) {
		asUser(t, Config{Policy: policyOf(t, statements...)}, func(u user) {
			u.expect(want, u.in(east).tryCopySnapshot(u.cloud.AddSnapshot(west, "vol-00000001", []Tag{{"of", "db"}})))
			u.expect(denied, u.in(east).tryCopySnapshot(u.cloud.AddSnapshot(west, "vol-00000001", nil)))
		})
	}
	try("", statements)
	for i := range statements {
		try(denied, slices.Delete(slices.Clone(statements), i, i+1))
	}
}

func TestRegionOutage(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		set := func(region, state string) int {
			code, _ := u.send(u.cloud.Handler(), u.request("PUT", "/sim/regions/"+region+"/state/"+state, ""), "", "")
			return code
		}
		source := u.snapshotUnder("")
		if unknown, misspelt, down := set("ap-south-1", "down"), set(west, "off"), set(west, "Down"); unknown != 400 || misspelt != 400 || down != 200 {
			u.t.Fatal(unknown, misspelt, down)
		}
		u.expectCaller("Unavailable", "Unavailable", "")
		u.in(east).expectCaller("", "", DefaultAccount)
		u.expect("Unavailable", u.in(east).tryCopySnapshot(source))
		set(west, "up")
		u.expect("", u.in(east).tryCopySnapshot(source))
	})
}
