package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	nameTag          = "CSIVolumeName"
	maxModifications = 4
)

func exists(v sim.Volume) bool { return v.State != "" && v.State != "deleting" }

// actual returns the PVC's volume as the simulator has it now, with no stale read, or the zero value.
func (l *lifecycle) actual(pvc *testbed.PVC) sim.Volume {
	v, _ := l.backend.cloud().Volume(l.backend.cloudID(pvc.ID))
	return v
}

// controllerOperation returns an operation that any of the cluster's controllers may serve.
func (l *lifecycle) controllerOperation(name string, call func(testbed.Client, context.Context, *testbed.PVC) error, verify func(*testbed.PVC) error) operation {
	return operation{
		name: name, category: controllerOperations, replicas: l.cluster.controllers, verify: verify,
		call: func(ctx context.Context, client testbed.Client, pvc *testbed.PVC) error {
			return call(client, ctx, pvc)
		},
	}
}

// chooseStorageClass gives some volumes a customer managed key, and one in protectOneIn a final snapshot.
func (l *lifecycle) chooseStorageClass(protectOneIn int) {
	l.pvc.Parameters = map[string]string{}
	if l.rng.oneIn(3) {
		l.pvc.Parameters["encrypted"], l.pvc.Parameters[keyParameter] = "true", l.backend.key()
	}
	if l.rng.oneIn(protectOneIn) {
		l.pvc.Parameters[retentionParameter] = finalRetention.String()
	}
}

// create may be abandoned after a final error code, as when the PVC is deleted. No volume may be left then.
func (l *lifecycle) create(ctx context.Context, mayGiveUp bool) error {
	op := l.controllerOperation("create", func(client testbed.Client, ctx context.Context, pvc *testbed.PVC) error {
		first := l.rng.below(len(pvc.Zones)) // The scheduler may prefer another node each time.
		pvc.Zones = slices.Concat(pvc.Zones[first:], pvc.Zones[:first])
		return client.Create(ctx, pvc)
	}, l.checkCreated)
	if l.worstCase && len(l.pvc.Zones) > 1 {
		// In the worst case a client token is zonal, so only a read keeps a second controller from creating a duplicate in another zone.
		// With zone fallback, any request that allows several zones may go to another.
		op.replicas, op.handOverDelay = []*replica{pick(l.rng, op.replicas...)}, consistencyWindow
	}
	succeeded := func() bool { return l.pvc.ID != "" }
	op.givesUp = func(failure error, alone bool) bool { return mayGiveUp && alone && isFinal(failure) && !succeeded() }
	defer func() { l.created = time.Now() }()
	return l.perform(ctx, op)
}

func (l *lifecycle) checkCreated(pvc *testbed.PVC) error {
	var named []string
	for _, v := range l.backend.cloud().Volumes() {
		if exists(v) && v.Tag(nameTag) == pvc.Name && v.Tag(clusterTag) == l.cluster.id {
			named = append(named, v.ID)
		}
	}
	v, reported := l.actual(pvc), pvc.Topology["topology.kubernetes.io/zone"]
	return cmp.Or(
		ownResource.unless(v.ID == "" || v.Tag(clusterTag) == l.cluster.id, "%s was given %s, which is %s's", l.cluster.id, pvc.ID, v.Tag(clusterTag)),
		oneVolume.unless(len(named) <= 1, "it has %v", named),
		trueSuccess.unless(pvc.ID == l.backend.handlePrefix+v.ID && v.State == "available" && v.Tag(nameTag) == pvc.Name,
			"created as %s, and it is %q", pvc.ID, v.State),
		trueSuccess.unless(int64(v.SizeGiB)*testbed.GiB == pvc.Bytes && v.Zone == reported, "created in %s, and it is %d GiB in %s", reported, v.SizeGiB, v.Zone),
		allowedZone.unless(slices.Contains(pvc.Zones, v.Zone), "it is in %s, and not in %v", v.Zone, pvc.Zones),
		l.checkRestored(pvc),
	)
}

// attach is abandoned once doomed reports that the instance or the volume is being removed, which
// eventual consistency hides from the driver for a while.
func (l *lifecycle) attach(ctx context.Context, instance string, doomed func() bool, givesUp func() bool) error {
	op := l.controllerOperation("attach", func(client testbed.Client, ctx context.Context, pvc *testbed.PVC) error {
		return client.Attach(ctx, pvc, instance)
	}, func(pvc *testbed.PVC) error {
		a, device := l.actual(pvc).Attachment, pvc.PublishContext["devicePath"]
		isThere := a != nil && a.Instance == instance && a.State == "attached" && a.Device == device
		return trueSuccess.unless(isThere || doomed(), "attached to %s as %s, and EC2 has %+v", instance, device, a)
	})
	op.givesUp = func(error, bool) bool { return doomed() || givesUp() }
	// Within the consistency window, no driver can tell a stale read of the previous attach from the current state.
	pause(ctx, time.Until(l.attached.Add(consistencyWindow)))
	op.handOverAt = l.detached.Add(consistencyWindow)
	defer func() { l.attached = time.Now() }()
	return l.perform(ctx, op)
}

func (l *lifecycle) detach(ctx context.Context, instance string) error {
	defer func() { l.detached = time.Now() }()
	return l.perform(ctx, l.controllerOperation("detach", func(client testbed.Client, ctx context.Context, pvc *testbed.PVC) error {
		return client.Detach(ctx, pvc, instance)
	}, func(pvc *testbed.PVC) error {
		a := l.actual(pvc).Attachment
		return trueSuccess.unless(a == nil || !l.backend.has(instance), "detached from %s, and EC2 has %+v", instance, a)
	}))
}

func (l *lifecycle) expand(ctx context.Context) error {
	if len(l.actual(&l.pvc).Modified) >= maxModifications {
		return nil // EC2's modification limit would delay it for a day.
	}
	gib := int(l.pvc.Bytes / testbed.GiB)
	l.pvc.Bytes += int64(1+gib/8+l.rng.below(gib)) * testbed.GiB
	return l.perform(ctx, l.controllerOperation("expand", testbed.Client.Expand, func(pvc *testbed.PVC) error {
		v := l.actual(pvc)
		usable := v.SizeGiB
		if m := v.Modification; m != nil && m.State == "modifying" {
			usable = m.Original.SizeGiB
		}
		return trueSuccess.unless(int64(usable)*testbed.GiB == pvc.Bytes, "expanded, and it has %d GiB with %+v", v.SizeGiB, v.Modification)
	}))
}

func (l *lifecycle) delete(ctx context.Context) error {
	name := "delete"
	if l.isProtected() {
		name = "protected delete"
		// Within the consistency window, another controller's read can miss the volume, and so its tag.
		pause(ctx, time.Until(l.created.Add(consistencyWindow)))
	}
	checkProtected, stop := l.watchDeletion()
	defer stop()
	return l.perform(ctx, l.controllerOperation(name, testbed.Client.Delete, func(pvc *testbed.PVC) error {
		v := l.actual(pvc)
		return cmp.Or(trueSuccess.unless(!exists(v), "deleted, and it is %s", v.State), checkProtected())
	}))
}

func (b *backend) has(instance string) bool {
	return slices.ContainsFunc(b.cloud().Instances(), func(i sim.Instance) bool { return i.ID == instance })
}

func (b *backend) instancesIn(zone string) []sim.Instance {
	return slices.DeleteFunc(b.cloud().Instances(), func(i sim.Instance) bool { return i.Zone != zone })
}

func (l *lifecycle) zone() string { return l.pvc.Topology["topology.kubernetes.io/zone"] }
