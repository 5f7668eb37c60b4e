package sim

import (
	"fmt"
	"maps"
	"slices"
)

func volumeListing() listing[*Volume] {
	return listing[*Volume]{
		idParameter: "VolumeId", maxPageSize: 500, notFound: volumeNotFound, attribute: volumeAttribute,
		id: func(v *Volume) string { return v.ID },
	}
}

func volumeAttribute(filter string) func(*Volume) []string {
	if read := tagAttribute(filter); read != nil {
		return func(v *Volume) []string { return read(v.Tags) }
	}
	ofAttachments := func(read func(*Attachment) string) func(*Volume) []string {
		return func(v *Volume) (values []string) {
			for _, a := range v.attachments() {
				values = append(values, read(a))
			}
			return values
		}
	}
	return map[string]func(*Volume) []string{
		"volume-id":              func(v *Volume) []string { return []string{v.ID} },
		"volume-type":            func(v *Volume) []string { return []string{v.Type} },
		"snapshot-id":            func(v *Volume) []string { return []string{v.SnapshotID} },
		"availability-zone":      func(v *Volume) []string { return []string{v.Zone} },
		"status":                 func(v *Volume) []string { return []string{v.State} },
		"attachment.instance-id": ofAttachments(func(a *Attachment) string { return a.Instance }),
		"attachment.device":      ofAttachments(func(a *Attachment) string { return a.Device }),
		"attachment.status":      ofAttachments(func(a *Attachment) string { return a.State }),
	}[filter]
}

func (c *Cloud) describeVolumes(r *request) (reply, *apiError) {
	volumes, next, apiErr := volumeListing().page(c, r, c.volumesForPage(r))
	body := struct {
		Volumes []volumeXML `xml:"volumeSet>item"`
		Next    string      `xml:"nextToken,omitempty"`
	}{Next: next}
	for _, v := range volumes {
		body.Volumes = append(body.Volumes, c.volumeXML(v))
	}
	return body, apiErr
}

func (c *Cloud) describeModifications(r *request) (reply, *apiError) {
	list := volumeListing()
	list.notFound = func(id string) *apiError {
		return apiErrorf("InvalidVolumeModification.NotFound", "Modification for volume '%s' does not exist.", id)
	}
	list.attribute = func(filter string) func(*Volume) []string {
		return map[string]func(*Volume) []string{
			"volume-id":          volumeAttribute("volume-id"),
			"modification-state": func(v *Volume) []string { return []string{v.Modification.State} },
		}[filter]
	}
	modified := slices.DeleteFunc(c.visible(r.region), func(v *Volume) bool { return v.Modification == nil })
	volumes, next, apiErr := list.page(c, r, modified)
	body := struct {
		Modifications []modificationXML `xml:"volumeModificationSet>item"`
		Next          string            `xml:"nextToken,omitempty"`
	}{Next: next}
	for _, v := range volumes {
		body.Modifications = append(body.Modifications, c.modificationXML(v))
	}
	return body, apiErr
}

func (c *Cloud) describeInstances(r *request) (reply, *apiError) {
	inRegion := slices.DeleteFunc(slices.AppendSeq(c.sortedInstances(), maps.Values(c.terminated)), func(i Instance) bool { return !c.shows(i, r.region) })
	instances, next, apiErr := listing[Instance]{
		idParameter: "InstanceId", maxPageSize: 1000, notFound: instanceNotFound,
		id: func(i Instance) string { return i.ID },
		attribute: func(filter string) func(Instance) []string {
			return map[string]func(Instance) []string{
				"instance-id":       func(i Instance) []string { return []string{i.ID} },
				"availability-zone": func(i Instance) []string { return []string{i.Zone} },
			}[filter]
		},
	}.page(c, r, inRegion)

	attached := map[string][]mappingXML{}
	for _, v := range c.visible(r.region) {
		for _, a := range v.attachments() {
			ebs := attachmentXML{Volume: v.ID, Status: a.State, Since: attachTime(a), Card: a.Card, DeleteOnTermination: new(false)}
			if a.State == stateBusy {
				ebs.Status = stateDetaching // An instance's description has no such state.
			}
			attached[a.Instance] = append(attached[a.Instance], mappingXML{Device: a.Device, EBS: ebs})
		}
	}
	body := struct {
		Reservations []reservationXML `xml:"reservationSet>item"`
		Next         string           `xml:"nextToken,omitempty"`
	}{Next: next}
	for _, instance := range instances {
		item := instanceXMLOf(instance, attached[instance.ID])
		if item.instanceState = c.visibleState(instance.ID); item.instanceState == instanceTerminated {
			item.Mappings, item.Interfaces = nil, nil
		}
		body.Reservations = append(body.Reservations, reservationXML{Owner: r.region.account, Instances: []instanceXML{item}})
	}
	return body, apiErr
}

func instanceXMLOf(instance Instance, attached []mappingXML) instanceXML {
	item := instanceXML{ID: instance.ID, Type: instance.Type, Zone: instance.Zone, Outpost: instance.Outpost, RootDevice: rootDevice}
	suffix := instance.ID[len(instance.ID)-8:]
	for n, device := range instance.bootDevices() {
		ebs := attachmentXML{Volume: instance.bootVolumeID(n), Status: stateAttached, DeleteOnTermination: new(true)}
		item.Mappings = append(item.Mappings, mappingXML{Device: device, EBS: ebs})
	}
	item.Mappings = append(item.Mappings, attached...)
	for n := range instance.Interfaces {
		item.Interfaces = append(item.Interfaces, interfaceXML{ID: fmt.Sprintf("eni-%09x%s", n, suffix)})
	}
	return item
}

func (c *Cloud) describeZones(r *request) (reply, *apiError) {
	zones, _, apiErr := listing[Zone]{
		idParameter: "ZoneName",
		id:          func(z Zone) string { return z.Name },
		notFound: func(name string) *apiError {
			return apiErrorf("InvalidParameterValue", "Invalid availability zone: [%s]", name)
		},
		attribute: func(filter string) func(Zone) []string {
			return map[string]func(Zone) []string{
				"zone-name": func(z Zone) []string { return []string{z.Name} },
				"zone-id":   func(z Zone) []string { return []string{z.ID} },
				"zone-type": func(z Zone) []string { return []string{z.kind()} },
			}[filter]
		},
	}.page(c, r, c.zonesIn(r.region))

	var body struct {
		Zones []zoneXML `xml:"availabilityZoneInfo>item"`
	}
	ids := r.list("ZoneId")
	for _, z := range zones {
		if len(ids) == 0 || slices.Contains(ids, z.ID) {
			body.Zones = append(body.Zones, zoneXML{Name: z.Name, ID: z.ID, Region: z.Region, State: stateAvailable, Type: z.kind()})
		}
	}
	return body, apiErr
}
