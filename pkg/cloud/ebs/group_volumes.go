package ebs

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/recent"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/resource"
)

// maxExclusions is EC2's limit on the data volumes that CreateSnapshots leaves out.
const maxExclusions = 40

// specifyVolumes relies on reads, which may be stale. The caller checks what EC2 really took.
func (s snapshots) specifyVolumes(ctx context.Context, sources []cloud.VolumeID) (resource.InstanceSpecification, error) {
	volumes, err := s.getVolumes(ctx, sources)
	if err != nil {
		return resource.InstanceSpecification{}, err
	}
	if i := slices.IndexFunc(volumes, recent.Volume.Gone); i >= 0 {
		return resource.InstanceSpecification{}, s.missingVolume(sources[i])
	}
	hosts, err := commonHosts(volumes)
	for _, host := range hosts { // Multi-Attach volumes may have several.
		var chosen resource.InstanceSpecification
		if chosen, err = s.specifyOn(ctx, host, sources); err == nil {
			return chosen, nil
		}
	}
	return resource.InstanceSpecification{}, err
}

// commonHosts returns the instances that have every volume, or an error.
func commonHosts(volumes []recent.Volume) (hosts []cloud.InstanceID, err error) {
	arriving := false
	for _, candidate := range volumes[0].Attachments {
		count := map[types.VolumeAttachmentState]int{}
		for _, v := range volumes {
			count[v.AttachmentTo(candidate.Instance).State]++
		}
		attached := count[stateAttached]
		if attached == len(volumes) {
			hosts = append(hosts, candidate.Instance)
		}
		arriving = arriving || attached+count[stateAttaching] == len(volumes)
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case arriving:
		return nil, cause.Errorf(cloud.ErrUnavailable, "some of the volumes are still attaching (%s); retry", describeAttachments(volumes))
	}
	return nil, cause.Errorf(cloud.ErrPrecondition, "EC2 can snapshot volumes together only while one instance has them all, but %s: "+
		"run their pods on one node, or take single snapshots", describeAttachments(volumes))
}

func describeAttachments(volumes []recent.Volume) string {
	var places []string
	for _, v := range volumes {
		if len(v.Attachments) == 0 {
			places = append(places, string(v.Handle.ID)+" is not attached")
		}
		for _, a := range v.Attachments {
			places = append(places, string(v.Handle.ID)+" is "+string(a.State)+" at "+string(a.Instance))
		}
	}
	return strings.Join(places, ", ")
}

func (s snapshots) specifyOn(ctx context.Context, host cloud.InstanceID, sources []cloud.VolumeID) (resource.InstanceSpecification, error) {
	if host.IsHyperPod() {
		return resource.InstanceSpecification{}, hiddenInstanceError(host, "a group snapshot")
	}
	read, err := s.read.instance.Get(ctx, host)
	switch {
	case err != nil:
		return resource.InstanceSpecification{}, lookupError(err, "instance "+string(host))
	case read.Value == nil:
		return resource.InstanceSpecification{}, cause.Errorf(cloud.ErrPrecondition, "the volumes' instance, %s, is terminated: retry once their pods run on another node", host)
	}
	chosen := resource.InstanceSpecification{Instance: host}
	for _, m := range s.recent.Instance(read).Mappings {
		switch wanted := slices.Contains(sources, m.Volume); {
		case m.Device == read.Value.RootDevice:
			chosen.WithRoot = wanted
		case !wanted && !m.Uncertain: // EC2 rejects the exclusion of a volume that is not attached.
			chosen.Excluded = append(chosen.Excluded, m.Volume)
		}
	}
	chosen.Excluded = slices.Compact(slices.Sorted(slices.Values(chosen.Excluded)))
	if len(chosen.Excluded) > maxExclusions {
		return resource.InstanceSpecification{}, cause.Errorf(cloud.ErrPrecondition, "instance %s has %d data volumes outside the group, and EC2 can leave out %d: "+
			"add some to the group, or run its pods on a node with fewer volumes", host, len(chosen.Excluded), maxExclusions)
	}
	return chosen, nil
}
