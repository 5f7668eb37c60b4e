package restore

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/topology"
)

const hour = time.Hour

func existing(name string, age time.Duration) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: "old", CreationTimestamp: metav1.NewTime(ago(age))}}
}

func volumeOf(claim *corev1.ObjectReference, phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}, Status: corev1.PersistentVolumeStatus{Phase: phase}, Spec: corev1.PersistentVolumeSpec{
		ClaimRef: claim, PersistentVolumeReclaimPolicy: policy, StorageClassName: "gp3", AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("5Gi")},
	}}
}

// A choiceCase starts with the snapshots snap-1 of data, two hours old, and its copy. With no phrase, nothing may be warned of.
type choiceCase struct {
	name, line string
	setUp      func(*world)
	want, says string
	fails      bool
}

func runChoices(t *testing.T, cases []choiceCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.take("1", "data", 2*hour)
			w.copy("1")
			if c.setUp != nil {
				c.setUp(w)
			}
			if out := w.expect(c.line, c.fails, c.says); c.says == "" && strings.Contains(out, "Warning") {
				t.Errorf("it warned:\n%s", out)
			}
			w.expectSources(c.want)
		})
	}
}

func TestTimes(t *testing.T) {
	second := func(changes ...change) func(*world) {
		return func(w *world) { w.take("2", "data", hour-300*time.Millisecond, changes...) }
	}
	deleted := &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "old"}
	expires := func(in time.Duration) change { return func(s *inventory.RecoverySnapshot) { s.Expires = ago(-in) } }
	releasing := func(volume string) func(*world) {
		return func(w *world) {
			second(final)(w)
			pv := volumeOf(deleted, "Released", "Delete")
			pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: volume}
			w.add(pv)
		}
	}
	runChoices(t, []choiceCase{
		{"the newest", "pvc/Data", second(), "data=snap-2", "", false},
		{"before a time", "pvc data --before 2027-01-07T10:59:59Z", second(), "data=snap-1", "", false},
		{"the time as it is listed", "data --before 2027-01-07T11:00:00Z", second(), "data=snap-2", "", false},
		{"before them all", "data --before 2027-01-01T00:00:00Z", nil, "", "oldest snapshot is of 2027-01-07T10:00:00Z", true},
		{"a pending one", "data", second(pending), "data=snap-1", "snap-2 of 2027-01-07T11:00:00Z, which is not ready", false},
		{"a pending final one", "data", second(pending, final), "", "40% complete", true},
		{"the way past that", "data --before 2027-01-07T10:00:00Z", second(pending, final), "data=snap-1", "", false},
		{"a typo", "dta", nil, "", "did you mean data?", true},
		{"one of two fails", "data wal", nil, "data=snap-1", "PVC wal is not restored", true},
		{"only an archived one", "old", func(w *world) {
			w.take("2", "old", hour, func(s *inventory.RecoverySnapshot) { s.Ready, s.Archived = false, true })
		}, "", "restore-snapshot-tier", true},
		{"an earlier PVC", "data", func(w *world) { w.take("0", "data", 3*hour, final, ofVolume("vol-0")) }, "data=snap-1", "--before 2027-01-07T09:00:00Z`", false},
		{"one with no final snapshot", "data", second(ofVolume("vol-empty")), "data=snap-2", "restore data -n shop --before 2027-01-07T10:00:00Z`", false},
		{"and a time after it", "data --name b --before 2027-01-07T11:30:00Z", second(ofVolume("vol-empty")), "b=snap-2", "restore data --name b -n shop --before 2027-01-07T10:00:00Z`", false},
		{"a time in the future", "data --before 2027-01-07T13:00:00Z", nil, "data=snap-1", "in the future", false},
		{"one that expires", "data", second(final, expires(hour)), "data=snap-2", "can be pruned from 2027-01-07T13:00:00Z", false},
		{"one that expires later", "data", second(final, expires(2*day)), "data=snap-2", "", false},
		{"the final one of the released PV", "data", releasing("vol-data"), "data=snap-2", "", false},
		{"an earlier PVC's final one", "data", releasing("vol-later"), "data=snap-2", "may still come", false},
		{"another PVC's handle", "wal --snapshot snap-1", nil, "wal=snap-1", "is of another PVC, shop/data", false},
		{"a retained PV", "data", func(w *world) { w.add(volumeOf(deleted, "Released", "Retain")) }, "data=snap-1", "pv-1 is retained", false},
		{"a PV that is not deleted yet", "data", func(w *world) { w.add(volumeOf(deleted, "Released", "Delete")) }, "data=snap-1", "may still come", false},
		{"and no snapshot yet", "data", func(w *world) { w.listed = nil; w.add(volumeOf(deleted, "Released", "Delete")) }, "", "may still come", true},
		{"a PV that it would be bound to", "data", func(w *world) { w.add(volumeOf(nil, "Available", "Retain")) }, "", "existing PersistentVolume pv-1", true},
	})
}

func TestGroups(t *testing.T) {
	groups := func(wal ...change) func(*world) {
		return func(w *world) { w.takeGroup("2", hour); w.takeGroup("3", time.Minute, wal...) }
	}
	runChoices(t, []choiceCase{
		{"whole", "--all", groups(), "data=snap-d3 wal=snap-e3", "", false},
		{"a member is pending", "--all", groups(pending), "data=snap-d2 wal=snap-e2", "not all ready in any one backend", false},
		{"a member is missing", "--all", func(w *world) {
			w.takeGroup("2", hour)
			w.take("d3", "data", time.Minute, inGroup("group-3", 2))
		}, "data=snap-d2 wal=snap-e2", "group of 2, of which only 1", false},
		{"no group is whole", "wal", func(w *world) { w.take("e3", "wal", hour, inGroup("group-3", 2)) }, "", "--snapshot restores it without", true},
		{"the way past that", "--snapshot snap-e3", func(w *world) { w.take("e3", "wal", hour, inGroup("group-3", 2)) }, "wal=snap-e3", "only 1 can be found", false},
		{"one member's copy lags", "--all", func(w *world) {
			groups()(w)
			w.copy("d2")
			w.copy("e2")
			w.copy("d3")
			w.copy("e3", pending)
			w.onlyEast()
		}, "data=us-east-1/snap-cd2 wal=us-east-1/snap-ce2", "but only in us-west-2", false},
		{"one member has a newer one of its own", "wal data", func(w *world) { groups()(w); w.take("4", "data", 0) }, "data=snap-d3 wal=snap-e3", "would part it from wal", false},
		{"both have final ones", "--all", func(w *world) {
			groups()(w)
			w.take("4", "data", 0, final)
			w.take("5", "wal", time.Second, final)
		}, "data=snap-4 wal=snap-5", "", false},
		{"both have their own", "--all", func(w *world) {
			w.takeGroup("2", hour)
			w.take("4", "data", 0)
			w.take("5", "wal", hour/2)
		}, "data=snap-4 wal=snap-5", "`kubectl zonal restore data wal -n shop --before 2027-01-07T11:00:00Z`", false},
		{"one member", "data", groups(), "data=snap-d3", "`kubectl zonal restore wal -n shop --before 2027-01-07T11:59:00Z`", false},
		{"one member's final one", "data", func(w *world) { groups()(w); w.take("4", "data", 0, final) }, "data=snap-4", "was in a group with wal", false},
		{"the other exists", "data", func(w *world) { groups()(w); w.add(existing("wal", day)) }, "data=snap-d3", "of different times", false},
	})
}

func TestClustersAndBackends(t *testing.T) {
	staging := func(w *world) { w.take("2", "data", hour, ofCluster("staging")) }
	others := func(w *world) { w.take("2", "db", hour, ofCluster("a")); w.take("3", "db", 0, ofCluster("")) }
	runChoices(t, []choiceCase{
		{"its own cluster comes first", "data", staging, "data=snap-1", `"staging" (newest`, false},
		{"another", "data --cluster-id staging", staging, "data=snap-2", "", false},
		{"the only one", "db", func(w *world) { w.listed = nil; w.take("2", "db", hour, ofCluster("old")) }, "db=snap-2", "old", false},
		{"a PVC that only staging protects", "db", func(w *world) { w.take("2", "db", hour, ofCluster("staging")) }, "", `give --cluster-id: there is "staging"`, true},
		{"its own are of an old drill", "db", func(w *world) {
			w.take("2", "db", 30*day)
			w.take("3", "db", hour, ofCluster("lost"))
		}, "", "choose with --cluster-id", true},
		{"two others", "db", others, "", "choose with --cluster-id", true},
		{"one with no id", "db --cluster-id=", others, "db=snap-3", "", false},
		{"an unknown one", "data --cluster-id prd", nil, "", `only of "prod"`, true},
		{"the source region is down", "--all", func(w *world) { w.onlyEast(); w.down = west }, "data=us-east-1/snap-c1", "us-west-2 did not answer, and may hold newer", false},
		{"nodes only at the copy", "data", (*world).onlyEast, "data=us-east-1/snap-c1", "", false},
		{"nodes at both", "data", func(w *world) { w.add(node(east)) }, "data=snap-1", "", false},
		{"nodes where no copy is", "data", func(w *world) { w.add(node(east)); w.take("2", "data", 0) }, "data=snap-2", "Keep its pod there", false},
		{"no node at all", "data", func(w *world) { w.down = west }, "data=us-east-1/snap-c1", "stays Pending until one can", false},
		{"a class that allows only the copy's zone", "data --storage-class east", func(w *world) {
			c := class("east")
			c.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: topology.Zone, Values: []string{east + "a"}}}}}
			w.add(node(east), c)
		}, "data=us-east-1/snap-c1", "", false},
		{"an original's handle while its region is down", "--snapshot snap-1", func(w *world) { w.onlyEast(); w.down = west }, "data=us-east-1/snap-c1", "did not answer", false},
		{"a copy's handle", "other --snapshot us-east-1/snap-c1", func(w *world) { w.add(node(east)) }, "other=us-east-1/snap-c1", "restores only in us-east-1", false},
	})
}

func TestClasses(t *testing.T) {
	recorded := func(class, filesystem string) change {
		return func(s *inventory.RecoverySnapshot) {
			s.PVC.StorageClass, s.PVC.Filesystem, s.Encrypted = class, filesystem, true
		}
	}
	xfs := func(w *world) { w.add(class("xfs", "FSType", " XFS")); w.take("2", "data", 0, recorded("gp3", "xfs")) }
	released := func(w *world) { w.take("a", "", 0, func(s *inventory.RecoverySnapshot) { s.PVC = nil }) }
	runChoices(t, []choiceCase{
		{"missing", "data", func(w *world) { w.take("2", "data", 0, recorded("fast", "ext4")) }, "", "fast, does not exist. Create a class that fits, or give --storage-class one of: gp3", true},
		{"another filesystem", "data", xfs, "", "is for ext4, and the snapshot holds xfs. Create a class that fits, or give --storage-class one of: xfs", true},
		{"the way past that", "data --storage-class XFS", xfs, "data=snap-2", "", false},
		{"the provisioner's default filesystem", "data", func(w *world) {
			xfs(w)
			w.add(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "c", Labels: map[string]string{"app": "ebs-csi-controller"}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Args: []string{"--default-fstype=xfs"}}}},
			})
		}, "data=snap-2", "", false},
		{"a key of the lost region", "data --storage-class key", func(w *world) {
			w.onlyEast()
			w.add(class("key", "kmsKeyId", "arn:aws:kms:us-west-2:012345678901:key/k"))
		}, "", "is in us-west-2, and the snapshot restores in us-east-1", true},
		{"no encryption", "data", func(w *world) {
			w.add(class("plain", "encrypted", "false"))
			w.take("2", "data", 0, recorded("plain", "ext4"))
		}, "data=snap-2", "always encrypted", false},
		{"no record and no name", "--snapshot snap-a", released, "", "records no PVC, so name one", true},
		{"no record and no class", "x --snapshot snap-a", released, "", "no default one", true},
		{"no record", "x --snapshot SNAP-A --storage-class gp3", released, "x=snap-a", "records no filesystem", false},
		{"no record, of a block volume", "x --snapshot snap-a --volume-mode block", func(w *world) {
			released(w)
			c := class("default")
			c.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
			w.add(c)
		}, "x=snap-a", "", false},
		{"no tags", "x --snapshot snap-b --storage-class gp3", func(w *world) {
			w.untagged = []inventory.Snapshot{{Handle: "snap-b", SizeGiB: 1, Ready: true}}
		}, "x=snap-b", "records no filesystem", false},
		{"no such snapshot", "x --snapshot snap-b", nil, "", "found no snapshot snap-b", true},
		{"another mode", "data --volume-mode Block", nil, "", "in the mode Filesystem", true},
	})
}

func TestAll(t *testing.T) {
	runChoices(t, []choiceCase{
		{"deleted long ago", "--all", func(w *world) { w.take("2", "old", 3*day, final) }, "data=snap-1", "left out: deleted over a day earlier", false},
		{"but named", "old", func(w *world) { w.take("2", "old", 3*day, final) }, "old=snap-2", "", false},
		{"deleted with the rest", "--all", func(w *world) { w.take("2", "log", 3*hour, final) }, "data=snap-1 log=snap-2", "", false},
		{"its snapshots stopped", "--all", func(w *world) { w.take("2", "old", 3*day); w.take("3", "old", 3*day+hour) }, "data=snap-1", "stopped over a day earlier", false},
		{"a weekly schedule", "--all", func(w *world) { w.take("2", "log", 6*day); w.take("3", "log", 13*day) }, "data=snap-1 log=snap-2", "", false},
		{"a namespace that was lost long ago", "--all --cluster-id old", func(w *world) { w.take("2", "db", 90*day, ofCluster("old")) }, "db=snap-2", "", false},
		{"a namespace that has lived on", "--all", func(w *world) {
			w.listed = nil
			w.take("2", "old", 90*day, final)
			w.add(existing("other", 100*day))
		}, "", "left out: deleted", false},
		{"as it was at a time", "--all --before 2027-01-05T00:00:00Z", func(w *world) { w.take("2", "old", 3*day) }, "old=snap-2", "its snapshots are all later", false},
		{"a final snapshot that has not begun", "--all", func(w *world) {
			w.add(volumeOf(&corev1.ObjectReference{Namespace: "shop", Name: "log", UID: "old"}, "Released", "Delete"))
		}, "data=snap-1", "the deleted PVC log has no snapshot", false},
		{"a move's PVC", "--all", func(w *world) { w.take("2", "zonal-move-abc-source", 0) }, "data=snap-1", "", false},
		{"a PVC that left its group", "--all", func(w *world) {
			w.takeGroup("2", hour)
			w.take("d3", "data", 0, inGroup("group-3", 1))
		}, "data=snap-d3", "no longer in the group of data", false},
		{"an empty namespace", "--all -n other", nil, "", "found no snapshot of a PVC of namespace other", true},
	})
}

func TestArguments(t *testing.T) {
	for line, says := range map[string]string{
		"": "name a PVC", "data --all": "either", "a b --name c": "--name is for one", "--all --snapshot snap-1": "one PVC", "pod/a": "does not name a PVC",
		"a --snapshot snap-1 --before 1h": "only one of", "a --snapshot vol-1": "not an EBS snapshot handle", "a --region mars": "not a region", "a --before soon": "write a time",
	} {
		newWorld(t).expect(line, true, says)
	}
}
