package sim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Instance is a simulated EC2 instance.
type Instance struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
	// Type defaults to m5.large.
	Type string `json:"type"`
	// Interfaces defaults to one.
	Interfaces int `json:"interfaces"`
	// LaunchVolumes is the number of EBS volumes, beside the root, that the instance started with.
	LaunchVolumes int `json:"launchVolumes,omitempty"`
	// HiddenDevices are names that the image holds although DescribeInstances omits them.
	HiddenDevices []string `json:"hiddenDevices,omitempty"`
}

const rootDevice = "/dev/xvda"

var instanceIDPattern = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

// ParseInstance reads ID=ZONE or ID=ZONE:TYPE.
func ParseInstance(text string) (Instance, error) {
	id, rest, found := strings.Cut(strings.ToLower(text), "=")
	if !found {
		return Instance{}, fmt.Errorf("%q is not an instance such as i-0123456789abcdef0=us-west-2a:m5.large", text)
	}
	zone, instanceType, _ := strings.Cut(rest, ":")
	return Instance{ID: strings.TrimSpace(id), Zone: strings.TrimSpace(zone), Type: strings.TrimSpace(instanceType)}, nil
}

// OnePerZone returns an instance in each zone, numbered from i-00000000000000001.
func OnePerZone(zones []Zone) []Instance {
	instances := make([]Instance, len(zones))
	for i, zone := range zones {
		instances[i] = Instance{ID: fmt.Sprintf("i-%017x", i+1), Zone: zone.Name}
	}
	return instances
}

// PutInstance adds an instance, or replaces its description.
func (c *Cloud) PutInstance(instance Instance) error {
	if !instanceIDPattern.MatchString(instance.ID) {
		return fmt.Errorf("instance id %q is not i- and 8 or 17 hexadecimal digits", instance.ID)
	}
	if _, known := c.zone(instance.Zone); !known {
		return fmt.Errorf("instance %s is in %q, which is not among the simulated zones", instance.ID, instance.Zone)
	}
	instance.Type = cmp.Or(instance.Type, "m5.large")
	instance.Interfaces = max(instance.Interfaces, 1)

	c.mu.Lock()
	defer c.mu.Unlock()
	if old, exists := c.instances[instance.ID]; exists && old.Zone != instance.Zone {
		return fmt.Errorf("instance %s is in %s and cannot move to %s", instance.ID, old.Zone, instance.Zone)
	}
	if err := c.disks.addInstance(instance.ID); err != nil {
		return err
	}
	c.instances[instance.ID] = instance
	return c.store.saveInstances(c.sortedInstances())
}

// Terminate removes an instance and frees its volumes. It reports whether the instance existed.
func (c *Cloud) Terminate(id string) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, exists := c.instances[id]; !exists {
		return false, nil
	}
	for _, v := range c.attachedTo(id) {
		*v.Attachment = Attachment{Instance: id, Device: v.Attachment.Device, State: stateDetaching, Forced: true}
		c.change(v)
	}
	delete(c.instances, id)
	return true, c.store.saveInstances(c.sortedInstances())
}

// Instances lists the instances by id.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sortedInstances()
}

func (c *Cloud) sortedInstances() []Instance {
	return slices.SortedFunc(maps.Values(c.instances), func(a, b Instance) int { return strings.Compare(a.ID, b.ID) })
}

func (c *Cloud) attachedTo(instanceID string) []*Volume {
	var volumes []*Volume
	for _, v := range c.volumes {
		if v.Attachment != nil && v.Attachment.Instance == instanceID {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// bootDevices are the names of the root volume and the launch volumes.
func (i Instance) bootDevices() []string {
	devices := []string{rootDevice}
	for n := range i.LaunchVolumes {
		devices = append(devices, fmt.Sprintf("/dev/sd%c", 'b'+n))
	}
	return devices
}

// room is how many more volumes fit beside the boot devices, and whether EC2 enforces the number
// itself. On a shared-limit type it does not: it accepts one more, which never finishes attaching.
func (i Instance) room() (volumes int, enforced bool) {
	family, _, _ := strings.Cut(i.Type, ".")
	boot := len(i.bootDevices())
	switch {
	case slices.Contains([]string{"c4", "m4", "r4", "t2"}, family):
		return 40 - boot, true
	case len(family) > 1 && family[1] >= '7' && family[1] <= '9':
		if strings.HasSuffix(i.Type, ".48xlarge") {
			return 128 - boot, true
		}
		return 32 - boot, true
	}
	return 28 - i.Interfaces - boot, false
}
