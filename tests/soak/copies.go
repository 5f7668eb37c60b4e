package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const keyParameter = "kmsKeyId"

// A copyClass is a VolumeSnapshotClass, and what it asks for. The zero value asks for no copy.
type copyClass struct {
	parameters   map[string]string
	destinations []*backend
	encrypted    bool
	key          string
}

func (s *snapshot) isCopied() bool { return len(s.class.destinations) > 0 }

// key is a customer managed key in the backend.
func (b *backend) key() string { return "arn:aws:kms:" + b.region + ":" + b.account + ":key/soak" }

// chooseCopyClass copies half of the snapshots that it can: to another region, to another account, or to both.
func (l *lifecycle) chooseCopyClass() copyClass {
	if len(l.backend.destinations) == 0 || l.rng.oneIn(2) {
		return copyClass{}
	}
	otherRegion, otherAccount := l.backend.destinations[0], l.backend.destinations[1]
	choices := []copyClass{
		{destinations: []*backend{otherRegion}, parameters: map[string]string{"copySnapshotToRegion": otherRegion.region}},
		{destinations: []*backend{otherAccount}, parameters: map[string]string{"copySnapshotToBackend": otherAccount.name}},
		{destinations: l.backend.destinations, parameters: map[string]string{"copySnapshotToBackend": otherRegion.name + "," + otherAccount.name}},
	}
	if l.actual(&l.pvc).Encrypted && l.pvc.Parameters[keyParameter] == "" {
		choices = choices[:1] // EC2 shares no snapshot under the AWS managed key.
	}
	class := pick(l.rng, choices...)
	if class.encrypted = l.rng.oneIn(3); class.encrypted {
		class.parameters["copySnapshotEncrypted"] = "true"
	}
	if class.encrypted && len(class.destinations) == 1 && l.rng.oneIn(2) {
		class.key = class.destinations[0].key()
		class.parameters["copySnapshotDestinationKmsKeyId"] = class.key
	}
	return class
}

// copiesOf leaves out those that failed.
func (b *backend) copiesOf(source string) []sim.Snapshot {
	return b.snapshots(func(s sim.Snapshot) bool { return s.CopyOf == source && s.State != "error" })
}

// checkCopies is called when the driver has said that source is ready.
func (s *snapshot) checkCopies(source sim.Snapshot) error {
	for _, at := range s.class.destinations {
		copies := at.copiesOf(source.ID)
		if err := cmp.Or(
			oneCopy.unless(len(copies) <= 1, "%s has %+v", at.name, copies),
			trueSuccess.unless(len(copies) == 1 && copies[0].State == "completed", "%s is ready, and %s has %+v", source.ID, at.name, copies),
		); err != nil {
			return err
		}
		copied := copies[0]
		if err := cmp.Or(
			ownResource.unless(cmp.Or(copied.Account, sim.DefaultAccount) == at.account && copied.Tag(clusterTag) == s.cluster.id, "the copy in %s is %+v", at.name, copied),
			staysEncrypted.unless(copied.Encrypted || (!source.Encrypted && !s.class.encrypted), "%s is not encrypted", copied.ID),
			staysEncrypted.unless(s.class.key == "" || copied.KMSKeyID == s.class.key, "%s has the key %s, and not %s", copied.ID, copied.KMSKeyID, s.class.key),
		); err != nil {
			return err
		}
	}
	return nothingLeft.unless(len(source.SharedWith) == 0, "%s is ready, and still shared with %v", source.ID, source.SharedWith)
}

func (s *snapshot) checkCopiesDeleted(source string) error {
	for _, at := range s.class.destinations {
		if left := at.snapshots(func(found sim.Snapshot) bool { return found.CopyOf == source }); len(left) > 0 {
			return nothingLeft.broken("%s is deleted, and %s has %+v", source, at.name, left)
		}
	}
	return nil
}

// chooseRestore picks a destination of a ready snapshot, and either of the handles that restore there.
func (s *snapshot) chooseRestore() (into *backend, handle string) {
	into = pick(s.rng, s.class.destinations...)
	if copies := into.copiesOf(s.backend.cloudID(s.handle())); len(copies) > 0 && s.rng.oneIn(3) {
		return into, into.handlePrefix + copies[0].ID
	}
	return into, s.handle()
}

// checkRestored checks where a new volume's data came from, which is all there is to check if it has no disk.
func (l *lifecycle) checkRestored(pvc *testbed.PVC) error {
	if l.original == "" {
		return nil
	}
	v, asked := l.actual(pvc), pvc.Source.GetSnapshot().GetSnapshotId()
	from := l.backend.snapshots(func(s sim.Snapshot) bool { return s.ID == v.SnapshotID })
	isAsked := func(s sim.Snapshot) bool {
		return cmp.Or(s.OriginalVolumeID, s.VolumeID) == l.original && (strings.HasSuffix(asked, s.ID) || (s.CopyOf != "" && strings.HasSuffix(asked, s.CopyOf)))
	}
	if !slices.ContainsFunc(from, isAsked) {
		return dataKept.broken("%s was restored from %+v, and not from %s", v.ID, from, asked)
	}
	return staysEncrypted.unless(v.Encrypted || !from[0].Encrypted, "%s is not encrypted", v.ID)
}
