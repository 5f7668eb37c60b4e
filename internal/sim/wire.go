package sim

import "time"

// The XML shapes of EC2's replies.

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
}

func (c *Cloud) volumeXML(v *Volume) volumeXML {
	zone, _ := c.zone(v.Zone)
	body := volumeXML{
		ID: v.ID, Size: v.SizeGiB, Zone: v.Zone, ZoneID: zone.ID, Status: v.State, Created: timestamp(v.Created),
		Tags: v.Tags, Type: v.Type, IOPS: v.IOPS, Throughput: v.Throughput, Encrypted: v.Encrypted, KMSKeyID: v.KMSKeyID,
	}
	if v.Attachment != nil {
		body.Attachments = []attachmentXML{attachmentXMLOf(v)}
	}
	return body
}

type attachmentXML struct {
	Volume   string    `xml:"volumeId"`
	Instance string    `xml:"instanceId,omitempty"`
	Device   string    `xml:"device,omitempty"`
	Status   string    `xml:"status"`
	Since    timestamp `xml:"attachTime"`
}

func attachmentXMLOf(v *Volume) attachmentXML {
	a := v.Attachment
	return attachmentXML{Volume: v.ID, Instance: a.Instance, Device: a.Device, Status: a.State, Since: timestamp(a.Since)}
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
	Started            timestamp `xml:"startTime"`
}

func modificationXMLOf(v *Volume) modificationXML {
	m := v.Modification
	return modificationXML{
		Volume: v.ID, State: m.State, Started: timestamp(m.Started),
		TargetSize: m.Target.SizeGiB, TargetIOPS: m.Target.IOPS,
		TargetThroughput: m.Target.Throughput, TargetType: m.Target.Type,
		OriginalSize: m.Original.SizeGiB, OriginalIOPS: m.Original.IOPS,
		OriginalThroughput: m.Original.Throughput, OriginalType: m.Original.Type,
	}
}

type reservationXML struct {
	Owner     string        `xml:"ownerId"`
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID         string         `xml:"instanceId"`
	Type       string         `xml:"instanceType"`
	State      string         `xml:"instanceState>name"`
	Zone       string         `xml:"placement>availabilityZone"`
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
