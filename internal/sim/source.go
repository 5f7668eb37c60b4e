package sim

import (
	"cmp"
	"slices"
)

const (
	minInitializationRate, maxInitializationRate = 100, 300
	maxCopiesInProgress                          = 5
)

// origin is what a new volume inherits from its snapshot or source volume.
type origin struct {
	sizeGiB  int
	kmsKeyID string
}

// restoredFrom reads the snapshot of a CreateVolume into v, whose zone and Outpost are already set.
func (c *Cloud) restoredFrom(r *request, v *Volume, zone Zone) (origin, *apiError) {
	const invalid, combination = "InvalidParameterValue", "InvalidParameterCombination"
	rate, apiErr := r.number("VolumeInitializationRate")
	v.SnapshotID, v.InitializationRate = r.form.Get("SnapshotId"), rate
	switch {
	case apiErr != nil:
		return origin{}, apiErr
	case rate != 0 && (rate < minInitializationRate || rate > maxInitializationRate):
		return origin{}, apiErrorf(invalid, "Volume initialization rate of %d is outside %d to %d.", rate, minInitializationRate, maxInitializationRate)
	case rate != 0 && (v.SnapshotID == "" || v.Outpost != "" || zone.isLocal()):
		return origin{}, apiErrorf(combination, "VolumeInitializationRate requires a snapshot, and is not supported on Outposts or in Local Zones.")
	case v.SnapshotID == "":
		return origin{}, nil
	}
	s, apiErr := c.restorableSnapshot(r.region, v.SnapshotID)
	if apiErr != nil {
		return origin{}, apiErr
	}
	if s.Outpost != "" && s.Outpost != v.Outpost {
		return origin{}, apiErrorf(invalid, "The snapshot '%s' can only be restored on the Outpost '%s'.", s.ID, s.Outpost)
	}
	v.FastRestored = rate == 0 && slices.Contains(s.FastRestoreZones, v.Zone)
	if s.Encrypted && s.region() != r.region {
		return origin{s.SizeGiB, managedKey}, nil // A shared snapshot's key is not inherited.
	}
	return origin{s.SizeGiB, s.KMSKeyID}, nil
}

func (c *Cloud) copyVolumes(r *request) (reply, *apiError) {
	made, apiErr := c.makeVolume(r, c.requestedCopy)
	return struct {
		Volumes []volumeXML `xml:"volumeSet>item"`
	}{[]volumeXML{made}}, apiErr
}

// requestedCopy inherits the zone, size and key of the source, but neither its type nor its tags.
func (c *Cloud) requestedCopy(r *request) (*Volume, *apiError) {
	source, apiErr := c.volumeIn(r.region, r.form.Get("SourceVolumeId"))
	if apiErr = cmp.Or(r.require("SourceVolumeId"), apiErr); apiErr != nil {
		return nil, apiErr
	}
	if zone, _ := c.zone(source.Account, source.Zone); source.Outpost != "" || zone.isWavelength() {
		return nil, apiErrorf("UnsupportedOperation", "Volumes on Outposts and in Wavelength Zones cannot be copied.")
	}
	v := &Volume{Account: source.Account, Zone: source.Zone, SourceVolumeID: source.ID}
	return v, c.applyRequest(r, v, origin{source.SizeGiB, source.KMSKeyID})
}

// sourceReady checks that the snapshot or volume which v is made from can be read now.
func (c *Cloud) sourceReady(v *Volume) *apiError {
	if s := c.snapshots[v.SnapshotID]; s != nil && s.State != stateCompleted {
		return incorrectSnapshotState(s)
	}
	source := c.volumes[v.SourceVolumeID]
	switch {
	case source == nil:
		return nil
	case !source.usable():
		return incorrectState(source.ID, source.State)
	case source.Modification != nil && source.Modification.State == stateModifying:
		return incorrectState(source.ID, stateModifying)
	case source.SourceVolumeID != "" && source.initializing():
		return incorrectState(source.ID, stateInitializing)
	}
	inProgress := 0
	for _, other := range c.volumes {
		if other.SourceVolumeID == "" || !other.initializing() || c.regionOf(other.Account, other.Zone) != c.regionOf(v.Account, v.Zone) {
			continue
		}
		if other.SourceVolumeID == source.ID {
			return apiErrorf("CopyVolumesLimitExceeded", "The copy %s of volume '%s' is still initializing.", other.ID, source.ID)
		}
		inProgress++
	}
	if inProgress >= maxCopiesInProgress {
		return apiErrorf("CopyVolumesLimitExceeded", "You have reached the limit of %d volume copies in progress.", maxCopiesInProgress)
	}
	return nil
}
