package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func (u user) share(id string, add, remove []string) error {
	permissions := func(accounts []string) (list []types.CreateVolumePermission) {
		for _, account := range accounts {
			list = append(list, types.CreateVolumePermission{UserId: &account})
		}
		return list
	}
	_, err := u.ModifySnapshotAttribute(u.t.Context(), &ec2.ModifySnapshotAttributeInput{
		SnapshotId: &id, CreateVolumePermission: &types.CreateVolumePermissionModifications{Add: permissions(add), Remove: permissions(remove)},
	})
	return err
}

func (u user) expectSharedWith(id string, want ...string) {
	u.t.Helper()
	out, err := u.DescribeSnapshotAttribute(u.t.Context(), &ec2.DescribeSnapshotAttributeInput{SnapshotId: &id, Attribute: createVolumePermission})
	u.expect("", err)
	if !slices.EqualFunc(out.CreateVolumePermissions, want, func(p types.CreateVolumePermission, account string) bool { return *p.UserId == account }) {
		u.t.Fatalf("%s is shared with %+v, want %v", id, out.CreateVolumePermissions, want)
	}
}

func TestSharedSnapshotAsTheOtherAccountSeesIt(t *testing.T) {
	config := twoAccounts()
	config.ReadLag = time.Second
	asUser(t, config, func(u user) {
		other, id := u.with("partner-key"), u.snapshotUnder("alias/db")
		time.Sleep(time.Second)
		u.expect("", u.share(id, []string{partner}, nil))
		u.expectSharedWith(id)
		u.expect(snapshotMissing, u.in(east).with("partner-key").tryCopySnapshot(id))
		time.Sleep(time.Second)
		u.expectSharedWith(id, partner)

		own, err := other.DescribeSnapshots(u.t.Context(), &ec2.DescribeSnapshotsInput{OwnerIds: []string{"self"}})
		u.expect("", err)
		if s := other.shownSnapshot(id); len(s.Tags) != 0 || *s.OwnerId != DefaultAccount || len(own.Snapshots) != 0 {
			u.t.Fatalf("got %+v, and %d snapshots of its own", s, len(own.Snapshots))
		}
		copied, restored := other.copySnapshot(id, ""), other.made(restoreInput("restored", id))
		if want := keyARN(region{partner, west}, managedKey); copied.Account != partner || copied.KMSKeyID != want || restored.KMSKeyID != want {
			u.t.Fatalf("got %+v and %+v", copied, restored)
		}
		u.in(east).with("partner-key").expectSnapshot(id, snapshotMissing)
		u.expect(snapshotMissing, other.removeSnapshot(id))
		u.expect(snapshotMissing, other.share(id, nil, []string{partner}))

		u.expect("", u.share(id, nil, []string{partner}))
		u.expect(snapshotMissing, other.tryCopySnapshot(id))
	})
}

func TestSharingRules(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		id, managed, accounts := u.snapshotUnder(""), u.snapshotUnder(managedKey), []string{partner}
		u.expect("OperationNotPermitted", u.share(managed, accounts, nil))
		u.expect("", u.share(managed, nil, accounts))
		u.expect("InvalidParameterCombination", u.share(id, accounts, []string{publisherAccount}))
		u.expect("InvalidAMIAttributeItemValue", u.share(id, []string{"partner"}, nil))
		u.expectSharedWith(id)
		for _, operation := range []types.OperationType{"add", "add", "remove", "remove"} {
			_, err := u.ModifySnapshotAttribute(u.t.Context(), &ec2.ModifySnapshotAttributeInput{
				SnapshotId: &id, Attribute: createVolumePermission, OperationType: operation, UserIds: accounts,
			})
			u.expect("", err)
			u.expectSharedWith(id, map[types.OperationType][]string{"add": accounts}[operation]...)
		}
	})
}
