package driver

import (
	"maps"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The topology keys. Stored volumes select on them, so they are the same under any driver name.
const (
	zoneKey       = "topology.kubernetes.io/zone"
	driverZoneKey = "topology.ebs.csi.aws.com/zone"
	zoneIDKey     = "topology.k8s.aws/zone-id"
	regionKey     = "topology.kubernetes.io/region"
	osKey         = "kubernetes.io/os"
	archKey       = "kubernetes.io/arch"

	outpostPartitionKey = "topology.ebs.csi.aws.com/partition"
	outpostRegionKey    = "topology.ebs.csi.aws.com/region"
	outpostAccountKey   = "topology.ebs.csi.aws.com/account-id"
	outpostIDKey        = "topology.ebs.csi.aws.com/outpost-id"
)

func nodeTopology(instance cloud.Instance, exact bool) *csi.Topology {
	topology := volumeTopology(instance.Zone, instance.Outpost, exact)
	if !exact {
		topology.Segments[driverZoneKey], topology.Segments[osKey] = instance.Zone, "linux"
	}
	return topology
}

// volumeTopology has one zone key, which every node reports: each further key could only exclude nodes.
func volumeTopology(zone string, outpost cloud.Outpost, exact bool) *csi.Topology {
	segments := map[string]string{zoneKey: zone}
	if exact {
		segments = map[string]string{driverZoneKey: zone}
	}
	if outpost != (cloud.Outpost{}) {
		segments[outpostPartitionKey], segments[outpostRegionKey] = outpost.Partition, outpost.Region
		segments[outpostAccountKey], segments[outpostIDKey] = outpost.Account, outpost.ID
	}
	return &csi.Topology{Segments: segments}
}

// parseTopologies reads a list of topologies in order, without repeats.
func parseTopologies(topologies []*csi.Topology) ([]cloud.ZoneRef, error) {
	var refs []cloud.ZoneRef
	seen := map[cloud.ZoneRef]bool{}
	for _, topology := range topologies {
		ref, err := parseSegments(topology.GetSegments())
		if err != nil {
			return nil, err
		}
		if !seen[ref] {
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// parseSegments refuses a key that it does not know, since that may be a constraint.
func parseSegments(segments map[string]string) (cloud.ZoneRef, error) {
	var ref cloud.ZoneRef
	fields := map[string]*string{
		zoneKey: &ref.Name, driverZoneKey: &ref.Name, zoneIDKey: &ref.ID, regionKey: &ref.Region, osKey: nil, archKey: nil,
		outpostPartitionKey: &ref.Outpost.Partition, outpostRegionKey: &ref.Outpost.Region,
		outpostAccountKey: &ref.Outpost.Account, outpostIDKey: &ref.Outpost.ID,
	}
	keys := slices.Sorted(maps.Keys(fields))
	for _, typed := range slices.Sorted(maps.Keys(segments)) {
		key, err := suggest.OneOf("topology key", typed, keys)
		if err != nil {
			return ref, invalid("cannot honour an %v", err)
		}
		field := fields[key]
		if field == nil {
			continue
		}
		value := strings.ToLower(strings.TrimSpace(segments[typed]))
		switch {
		case value == "":
			return ref, invalid("topology key %s has no value", key)
		case *field != "" && *field != value:
			return ref, invalid("one topology names both %.64q and %.64q: list them as separate topologies", *field, value)
		}
		*field = value
	}
	var err error
	ref.Outpost, err = completeOutpost(ref.Outpost)
	return ref, err
}

// completeOutpost takes the four keys, or a whole ARN as the id.
func completeOutpost(given cloud.Outpost) (cloud.Outpost, error) {
	switch {
	case given == cloud.Outpost{}:
		return given, nil
	case given == cloud.Outpost{ID: given.ID} && strings.HasPrefix(given.ID, "arn:"):
		return cloud.ParseOutpost(given.ID)
	}
	outpost, err := cloud.ParseOutpost(given.ARN())
	if err != nil {
		return outpost, invalid("an Outpost needs its ARN as %s, or its id there beside %s, %s and %s: %v",
			outpostIDKey, outpostPartitionKey, outpostRegionKey, outpostAccountKey, err)
	}
	return outpost, nil
}
