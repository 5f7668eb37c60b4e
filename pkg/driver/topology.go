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
)

func nodeTopology(instance cloud.Instance, exact bool) *csi.Topology {
	zone := instance.Zone
	if exact {
		return volumeTopology(zone, exact)
	}
	return &csi.Topology{Segments: map[string]string{driverZoneKey: zone, zoneKey: zone, osKey: "linux"}}
}

// volumeTopology has one key, which every node reports: each further key could only exclude nodes.
func volumeTopology(zone string, exact bool) *csi.Topology {
	if exact {
		return &csi.Topology{Segments: map[string]string{driverZoneKey: zone}}
	}
	return &csi.Topology{Segments: map[string]string{zoneKey: zone}}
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
	for _, typed := range slices.Sorted(maps.Keys(segments)) {
		key, err := suggest.OneOf("topology key", typed, []string{zoneKey, driverZoneKey, zoneIDKey, regionKey, osKey, archKey})
		if err != nil {
			return ref, invalid("cannot honour an %v", err)
		}
		field := &ref.Name
		switch key {
		case osKey, archKey:
			continue
		case zoneIDKey:
			field = &ref.ID
		case regionKey:
			field = &ref.Region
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
	return ref, nil
}
