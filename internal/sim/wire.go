package sim

import (
	"cmp"
	"time"
)

// The XML types of EC2's replies.

type timestamp time.Time

// MarshalText writes the form that EC2 uses.
func (t timestamp) MarshalText() ([]byte, error) {
	return []byte(time.Time(t).UTC().Format("2006-01-02T15:04:05.000Z")), nil
}

type volumeXML struct {
	ID          string          `xml:"volumeId"`
	Size        int             `xml:"size"`
	Snapshot    string          `xml:"snapshotId"`
	Zone        string          `xml:"availabilityZone"`
	ZoneID      string          `xml:"availabilityZoneId"`
	Status      string          `xml:"status"`
	Created     timestamp       `xml:"createTime"`
	Attachments []attachmentXML `xml:"attachmentSet>item"`
	Tags        []Tag           `xml:"tagSet>item"`
	Type        string          `xml:"volumeType"`
	IOPS        int             `xml:"iops,omitempty"`
	Throughput  int             `xml:"throughput,omitempty"`
	Encrypted   bool            `xml:"encrypted"`
	KMSKeyID    string          `xml:"kmsKeyId,omitempty"`
	MultiAttach bool            `xml:"multiAttachEnabled"`
	Outpost     string          `xml:"outpostArn,omitempty"`
	Source      string          `xml:"sourceVolumeId,omitempty"`
	Fast        bool            `xml:"fastRestored,omitempty"`
	Rate        int             `xml:"volumeInitializationRate,omitempty"`
}

func (c *Cloud) volumeXML(v *Volume) volumeXML {
	zone, _ := c.zone(v.Account, v.Zone)
	body := volumeXML{
		ID: v.ID, Size: v.SizeGiB, Zone: v.Zone, ZoneID: zone.ID, Status: v.State, Created: c.timestamp(v.Created),
		Tags: v.Tags, Type: v.Type, IOPS: v.IOPS, Throughput: v.Throughput, Encrypted: v.Encrypted, KMSKeyID: v.KMSKeyID,
		MultiAttach: v.MultiAttach, Outpost: v.Outpost,
		Snapshot: v.SnapshotID, Source: v.SourceVolumeID, Fast: v.FastRestored, Rate: v.InitializationRate,
	}
	for _, a := range v.attachments() {
		described := attachmentXMLOf(v, a)
		described.DeleteOnTermination = new(false)
		if a.AssociatedResource != "" {
			described.Instance, described.Device, described.Resource = "", "", a.AssociatedResource
		}
		body.Attachments = append(body.Attachments, described)
	}
	return body
}

type attachmentXML struct {
	Volume   string    `xml:"volumeId"`
	Instance string    `xml:"instanceId,omitempty"`
	Resource string    `xml:"associatedResource,omitempty"`
	Device   string    `xml:"device,omitempty"`
	Status   string    `xml:"status"`
	Since    timestamp `xml:"attachTime"`
	Card     int       `xml:"ebsCardIndex"`
	// DeleteOnTermination is absent from the replies to AttachVolume and DetachVolume.
	DeleteOnTermination *bool `xml:"deleteOnTermination"`
}

// attachTime is in whole seconds, as in recorded replies of EC2.
func attachTime(a *Attachment) timestamp { return timestamp(a.Since.Truncate(time.Second)) }

func attachmentXMLOf(v *Volume, a *Attachment) attachmentXML {
	return attachmentXML{Volume: v.ID, Instance: a.Instance, Device: a.Device, Status: a.State, Since: attachTime(a), Card: a.Card}
}

type modificationXML struct {
	Volume             string    `xml:"volumeId"`
	State              string    `xml:"modificationState"`
	TargetSize         int       `xml:"targetSize"`
	TargetIOPS         int       `xml:"targetIops,omitempty"`
	TargetThroughput   int       `xml:"targetThroughput,omitempty"`
	TargetType         string    `xml:"targetVolumeType"`
	OriginalSize       int       `xml:"originalSize"`
	OriginalIOPS       int       `xml:"originalIops,omitempty"`
	OriginalThroughput int       `xml:"originalThroughput,omitempty"`
	OriginalType       string    `xml:"originalVolumeType"`
	OriginalMulti      bool      `xml:"originalMultiAttachEnabled"`
	TargetMulti        bool      `xml:"targetMultiAttachEnabled"`
	Progress           int       `xml:"progress"`
	Started            timestamp `xml:"startTime"`
}

func (c *Cloud) modificationXML(v *Volume) modificationXML {
	m := v.Modification
	return modificationXML{
		Volume: v.ID, State: m.State, Started: c.timestamp(m.Started),
		Progress:   map[string]int{stateOptimizing: 99, stateCompleted: 100}[m.State],
		TargetSize: m.Target.SizeGiB, TargetIOPS: m.Target.IOPS,
		TargetThroughput: m.Target.Throughput, TargetType: m.Target.Type,
		OriginalSize: m.Original.SizeGiB, OriginalIOPS: m.Original.IOPS,
		OriginalThroughput: m.Original.Throughput, OriginalType: m.Original.Type,
		OriginalMulti: m.OriginalMultiAttach, TargetMulti: m.TargetMultiAttach,
	}
}

type reservationXML struct {
	Owner     string        `xml:"ownerId"`
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID   string `xml:"instanceId"`
	Type string `xml:"instanceType"`
	instanceState
	Zone       string         `xml:"placement>availabilityZone"`
	Outpost    string         `xml:"outpostArn,omitempty"`
	RootDevice string         `xml:"rootDeviceName"`
	Mappings   []mappingXML   `xml:"blockDeviceMapping>item"`
	Interfaces []interfaceXML `xml:"networkInterfaceSet>item"`
}

type mappingXML struct {
	Device string        `xml:"deviceName"`
	EBS    attachmentXML `xml:"ebs"`
}

type interfaceXML struct {
	ID string `xml:"networkInterfaceId"`
}

type zoneXML struct {
	Name   string `xml:"zoneName"`
	ID     string `xml:"zoneId"`
	Region string `xml:"regionName"`
	State  string `xml:"zoneState"`
	Type   string `xml:"zoneType"`
}

type doneXML struct {
	Return bool `xml:"return"`
}

type snapshotXML struct {
	ID          string     `xml:"snapshotId"`
	Volume      string     `xml:"volumeId"`
	Status      string     `xml:"status"`
	Message     string     `xml:"statusMessage,omitempty"`
	Started     timestamp  `xml:"startTime"`
	Completed   *timestamp `xml:"completionTime"`
	Progress    string     `xml:"progress"`
	Owner       string     `xml:"ownerId"`
	Size        int        `xml:"volumeSize"`
	FullSize    *int64     `xml:"fullSnapshotSizeInBytes,omitempty"`
	Description string     `xml:"description"`
	Encrypted   bool       `xml:"encrypted"`
	KMSKeyID    string     `xml:"kmsKeyId,omitempty"`
	Outpost     string     `xml:"outpostArn,omitempty"`
	Tier        string     `xml:"storageTier"`
	Tags        []Tag      `xml:"tagSet>item"`
}

// snapshotXML gives no progress, like the recorded replies to CreateSnapshot and CreateSnapshots.
func (c *Cloud) snapshotXML(s *Snapshot) snapshotXML {
	body := snapshotXML{
		ID: s.ID, Volume: s.VolumeID, Status: s.State, Started: c.timestamp(s.Started), Owner: owner(s.Account),
		Size: s.SizeGiB, Description: s.Description, Encrypted: s.Encrypted, KMSKeyID: s.KMSKeyID, Outpost: s.Outpost, Tier: "standard", Tags: s.Tags,
	}
	if s.State == stateError {
		body.Message = cmp.Or(s.Failure, "The simulator was told to fail this snapshot.")
	}
	if !s.Completed.IsZero() {
		body.Completed = new(c.timestamp(s.Completed))
	}
	return body
}

type lockXML struct {
	Snapshot     string     `xml:"snapshotId"`
	State        string     `xml:"lockState"`
	Days         int        `xml:"lockDuration,omitempty"`
	Created      timestamp  `xml:"lockCreatedOn"`
	Expires      timestamp  `xml:"lockExpiresOn"`
	CoolOffHours int        `xml:"coolOffPeriod,omitempty"`
	CoolOffEnd   *timestamp `xml:"coolOffPeriodExpiresOn"`
}

type fastRestoreXML struct {
	Snapshot string `xml:"snapshotId"`
	Zone     string `xml:"availabilityZone"`
	ZoneID   string `xml:"availabilityZoneId"`
	State    string `xml:"state"`
	Owner    string `xml:"ownerId"`
}

type fastRestoreFailuresXML struct {
	Snapshot string                  `xml:"snapshotId"`
	Zones    []fastRestoreFailureXML `xml:"fastSnapshotRestoreStateErrorSet>item"`
}

type fastRestoreFailureXML struct {
	Zone    string `xml:"availabilityZone"`
	ZoneID  string `xml:"availabilityZoneId"`
	Code    string `xml:"error>code"`
	Message string `xml:"error>message"`
}

type volumeStatusXML struct {
	Volume         string             `xml:"volumeId"`
	Zone           string             `xml:"availabilityZone"`
	Outpost        string             `xml:"outpostArn,omitempty"`
	Status         string             `xml:"volumeStatus>status"`
	Details        []statusDetailXML  `xml:"volumeStatus>details>item"`
	Initialization *initializationXML `xml:"initializationStatusDetails"`
}

type statusDetailXML struct {
	Name   string `xml:"name"`
	Status string `xml:"status"`
}

type initializationXML struct {
	Type        string `xml:"initializationType"`
	Progress    int    `xml:"progress"`
	SecondsLeft int    `xml:"estimatedTimeToCompleteInSeconds,omitempty"`
}

type instanceTypeXML struct {
	Name        string    `xml:"instanceType"`
	Hypervisor  string    `xml:"hypervisor"`
	NVMe        string    `xml:"ebsInfo>nvmeSupport"`
	LimitType   string    `xml:"ebsInfo>attachmentLimitType"`
	Attachments int       `xml:"ebsInfo>maximumEbsAttachments"`
	CardCount   int       `xml:"ebsInfo>maximumEbsCards"`
	Cards       []cardXML `xml:"ebsInfo>ebsCardSet>item"`
}

type cardXML struct {
	Index int `xml:"ebsCardIndex"`
}
