package ebs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/ec2tag"
	"github.com/zonal-csi/zonal/internal/ownership"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// In returns a client that creates volumes in one of the connection's Availability Zones.
func (c *Connection) In(zone cloud.Zone) cloud.Provisioner {
	return provisioner{Connection: c, zone: zone.Name, outpost: zone.Outpost}
}

// AttemptedIn returns the zone of the last request that may have created a volume of this name, or "".
func (c *Connection) AttemptedIn(name string) string {
	progress, _ := c.recent.VolumeCreation(name, "")
	return progress.Zone
}

type provisioner struct {
	*Connection
	zone    string
	outpost cloud.Outpost
	// owner is nil in a client that sees the volumes of every cluster.
	owner *ownership.Owner
}

// ForCluster implements cloud.ClusterScoper.
func (p provisioner) ForCluster(tags []cloud.Tag) cloud.Provisioner {
	p.owner = new(ownership.Of(tags))
	return p
}

// createCall is one CreateVolume or FindVolume call.
type createCall struct {
	provisioner
	spec   cloud.VolumeSpec
	byName batch.Next[[]*resource.Volume]

	progress recent.VolumeCreation
	token    recent.ClientToken
	// absentAt is the start of the last read that did not show the name.
	absentAt time.Time
	result   *resource.Volume
}

func (p provisioner) newCall(ctx context.Context, spec cloud.VolumeSpec) *createCall {
	call := &createCall{provisioner: p, spec: spec, byName: p.read.volumesNamed.Poll(ctx, spec.Name)}
	call.progress, call.token = call.recent.VolumeCreation(spec.Name, p.zone)
	return call
}

// CreateVolume implements cloud.Provisioner. The name's tag and a client token make it idempotent.
func (p provisioner) CreateVolume(ctx context.Context, spec cloud.VolumeSpec) (cloud.Volume, error) {
	p.owner = new(ownership.Of(spec.Tags))
	call := p.newCall(ctx, spec)
	defer func() { call.recent.SetVolumeCreation(spec.Name, p.zone, call.progress, call.token) }()

	state, err := createLookingUp, error(nil)
	if call.progress.Creating != nil {
		state = createWaiting
	}
	for state != createDone {
		if state, err = call.step(ctx, state); err != nil {
			return cloud.Volume{}, err
		}
	}
	call.known.add(call.result.Handle.ID)
	call.recent.VolumeCreated(call.result)
	return call.result.Export(), nil
}

// HasVolume implements cloud.Provisioner.
func (p provisioner) HasVolume(ctx context.Context, name string) (bool, error) {
	found, err := p.newCall(ctx, cloud.VolumeSpec{Name: name}).find()
	return found != nil, err
}

// FindVolume implements cloud.Provisioner.
func (p provisioner) FindVolume(ctx context.Context, name string) (cloud.Volume, bool, error) {
	call := p.newCall(ctx, cloud.VolumeSpec{Name: name})
	found, err := call.find()
	if found == nil {
		return cloud.Volume{}, false, err
	}
	for state := call.adopt(found); state != createDone; {
		if state, err = call.step(ctx, state); state == createLookingUp {
			err = cause.Errorf(cloud.ErrUnavailable, "the volume's tags no longer show this name and cluster; retry")
		}
		if err != nil {
			return cloud.Volume{}, true, err
		}
	}
	call.known.add(call.result.Handle.ID)
	call.recent.VolumeCreated(call.result)
	return call.result.Export(), true, nil
}

// find returns the name's volume, or nil from a read that cannot have missed this process's own request.
func (call *createCall) find() (*resource.Volume, error) {
	for {
		found, began, err := call.lookUp()
		if progress, _ := call.recent.VolumeCreation(call.spec.Name, call.zone); err != nil || found != nil || !progress.Sent.Contains(began) {
			return found, err
		}
	}
}

// step does one state's work, and returns the next state.
func (call *createCall) step(ctx context.Context, state createState) (createState, error) {
	switch state {
	case createLookingUp:
		found, began, err := call.lookUp()
		if err != nil {
			return "", err
		}
		return call.afterLookup(found, began), nil
	case createRequesting:
		return call.afterRequest(call.request(ctx, clientToken(call.spec.Name, call.token.Used)))
	case createWaiting:
		return call.wait(ctx)
	default:
		return call.verify(ctx)
	}
}

func (call *createCall) lookUp() (found *resource.Volume, began time.Time, err error) {
	read, err := call.byName()
	if err != nil {
		return nil, began, interrupted(err, "a volume named %q may already exist in %s", call.spec.Name, call.region)
	}
	found, err = call.onlyLive(read.Value)
	return found, read.Began, err
}

// wait polls by id, so that creates, attaches and detaches share their reads.
func (call *createCall) wait(ctx context.Context) (state createState, err error) {
	id := call.progress.Creating.Handle.ID
	next := call.read.volume.PollLater(ctx, id)
	for state = createWaiting; state == createWaiting; {
		read, readErr := next()
		if readErr != nil {
			return "", interrupted(readErr, "volume %s is being created in %s", id, call.progress.Zone)
		}
		v := read.Value
		if v != nil && !call.isForeign(v) && call.recent.Volume(read).Gone() {
			v = nil
		}
		state, err = call.afterPoll(v, read.Began)
	}
	return state, err
}

// verify looks the name up once more, so that a duplicate that the first read missed is reported.
func (call *createCall) verify(ctx context.Context) (createState, error) {
	id := call.result.Handle.ID
	read, err := call.read.volumesNamed.Get(ctx, call.spec.Name)
	if err != nil {
		return "", interrupted(err, "volume %s is being created in %s", id, call.progress.Zone)
	}
	named := read.Value
	if !slices.ContainsFunc(named, func(v *resource.Volume) bool { return v.Handle.ID == id }) {
		named = append(slices.Clone(named), call.result) // A search by tag can be staler than one by id.
	}
	found, err := call.onlyLive(named)
	if err != nil {
		call.progress.Creating = nil
		return "", err
	}
	return call.afterVerifying(found)
}

// onlyLive returns the cluster's one volume among those of a name, or nil. It reports duplicates instead of
// picking one, since it cannot know which holds the data.
func (call *createCall) onlyLive(named []*resource.Volume) (found *resource.Volume, _ error) {
	live := slices.DeleteFunc(slices.Clone(named), func(v *resource.Volume) bool { return v.Gone() || call.recent.IsVolumeDeleted(v.Handle.ID) })
	if call.owner != nil {
		live = ownership.Select(*call.owner, live, (*resource.Volume).Owner)
	}
	var places []string
	for _, found = range live {
		call.observer.Saw(volumeSighting(found.Handle.ID, found)) // The reader cannot, since it sees other clusters' volumes too.
		places = append(places, fmt.Sprintf("%s in %s", found.Handle.ID, found.Zone))
	}
	if len(live) > 1 {
		slices.Sort(places)
		return nil, cause.Errorf(cloud.ErrNeedsAttention, "%d volumes carry the tag %s=%q (%s): keep the one that holds the data, and delete or retag the rest",
			len(live), ec2tag.VolumeName, call.spec.Name, strings.Join(places, ", "))
	}
	return found, nil
}
