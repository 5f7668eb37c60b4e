package driver

import (
	"cmp"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// createRequest is a CreateVolume request, parsed. It is passed by pointer, because copies of it
// would double the stack of every call that waits for EC2.
type createRequest struct {
	name        string
	class       volumeClass
	sizes       sizeRange
	requirement requirement
	source      source
	multiAttach bool
	tags        []cloud.Tag
	// inheritsEncryption is set for a clone whose source is already encrypted as the class asks.
	inheritsEncryption bool
	// emptySource is set for a restore of a snapshot that holds no block.
	emptySource bool
	// sourceCopy is set for a restore that uses a copy of its snapshot.
	sourceCopy cloud.SnapshotID
}

func (c *controller) parseCreateRequest(request *csi.CreateVolumeRequest) (req *createRequest, err error) {
	capabilities := request.GetVolumeCapabilities()
	class, badClass := parseClass(request.GetParameters())
	overrides, badAttributes := parseAttributes(request.GetMutableParameters())
	requirement, badRequirement := c.parseRequirement(request.GetAccessibilityRequirements())
	sizes, badRange := parseCapacity(request.GetCapacityRange())
	source, badSource := parseSource(request.GetVolumeContentSource())
	if err := cmp.Or(checkName(request.GetName()), checkCapabilities(capabilities), badClass, badAttributes, badRequirement, badRange, badSource); err != nil {
		return nil, err
	}
	if len(requirement.preferred)+len(requirement.requisite) == 0 {
		requirement.requisite = []cloud.ZoneRef{{Beside: source.location()}}
	}
	requirement.backend = class.backend
	req = &createRequest{
		name: request.GetName(), class: overrides.applyTo(class), sizes: sizes, requirement: requirement, source: source,
		multiAttach: wantsMultiAttach(capabilities),
	}
	names := &req.class.tagging.names
	names.PVCName, names.PVCNamespace = cmp.Or(class.claim.PVCName, names.PVCName), cmp.Or(class.claim.PVCNamespace, names.PVCNamespace)
	if req.tags, err = c.volumeTags(req.name, req.class); err != nil {
		return nil, err
	}
	var badSpec error
	if request.GetVolumeContentSource() == nil { // Otherwise the size depends on the source's, which is not known yet.
		var spec cloud.VolumeSpec
		if spec, badSpec = req.spec(); badSpec == nil {
			badSpec = req.class.contextParameters.checkSize(capabilities, spec.Size)
		}
	}
	logUnusedFilesystem(req.name, req.class.filesystem, capabilities)
	return req, cmp.Or(req.class.contextParameters.check(capabilities), badSpec)
}

func (req *createRequest) spec() (cloud.VolumeSpec, error) {
	size, err := req.sizes.sizeFor(req.class.volumeType)
	if err != nil {
		return cloud.VolumeSpec{}, err
	}
	spec, err := req.class.spec(req.name, size)
	spec.Tags, spec.MultiAttach, spec.Snapshot, spec.CloneOf = req.tags, req.multiAttach, cmp.Or(req.sourceCopy, req.source.snapshot.ID), req.source.volume.ID
	if req.inheritsEncryption {
		spec.Encrypted, spec.KMSKeyID = false, ""
	}
	if spec.Snapshot != "" { // The same class also creates empty volumes, for which EC2 rejects a rate.
		spec.InitializationRate = req.class.initializationRate
	}
	switch rate := spec.InitializationRate; {
	case err != nil:
	case req.multiAttach && spec.Type != cloud.IO2:
		err = invalid("ReadWriteMany needs an io2 volume, not %s: set the parameter type to io2, or use ReadWriteOnce", spec.Type)
	case rate != 0 && (rate < 100 || rate > 300):
		err = invalid("parameter volumeInitializationRate takes 100 to 300 MiB/s, not %d", rate)
	}
	return spec, err
}

// volumeContext returns the volume context for the orchestrator to store with the new volume.
func (req *createRequest) volumeContext(v cloud.Volume) map[string]string {
	attributes := req.class.contextParameters.context()
	if req.emptySource && v.Encrypted { // An unencrypted one reads as zeros, so a node already treats it as new.
		attributes[emptySnapshotKey] = string(v.Snapshot)
	}
	return attributes
}

// spec turns a class into a volume of the given size, within EC2's limits for its type.
func (c volumeClass) spec(name string, size cloud.GiB) (cloud.VolumeSpec, error) {
	spec := cloud.VolumeSpec{
		Name: name, Type: c.volumeType, Size: size, Throughput: c.throughput, Encrypted: c.encrypted, KMSKeyID: c.kmsKeyID,
	}
	var err error
	if spec.IOPS, err = c.iopsAt(size); err != nil {
		return spec, err
	}
	c.logCap(name, size, spec.IOPS)
	return spec, c.checkThroughput(spec.IOPS)
}
