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
	// Account is empty for DefaultAccount.
	Account string `json:"account,omitempty"`
	// Type defaults to m5.large.
	Type string `json:"type"`
	// Interfaces defaults to one.
	Interfaces int `json:"interfaces"`
	// LaunchVolumes is the number of EBS volumes, beside the root, that the instance started with.
	LaunchVolumes int `json:"launchVolumes,omitempty"`
	// HiddenDevices are names that the image holds although DescribeInstances omits them.
	HiddenDevices []string `json:"hiddenDevices,omitempty"`
	// Outpost is the ARN of the Outpost that the instance runs on, if any.
	Outpost string `json:"outpost,omitempty"`
	// Cards is the number of EBS cards. Zero means one.
	Cards int `json:"cards,omitempty"`
	// DedicatedLimit, if set, replaces the attachment limit that the type's name implies.
	DedicatedLimit int `json:"dedicatedLimit,omitempty"`
	// HyperPodCluster, if set, is the id of the SageMaker HyperPod cluster that the instance is a node of.
	HyperPodCluster string `json:"hyperPodCluster,omitempty"`
	// Tags are only for a policy's conditions.
	Tags []Tag `json:"tags,omitempty"`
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
	if _, known := c.zone(instance.Account, instance.Zone); !known {
		return fmt.Errorf("instance %s is in %q, which is not among the simulated zones", instance.ID, instance.Zone)
	}
	if err := checkAccount(instance.Account); err != nil {
		return fmt.Errorf("instance %s: %w", instance.ID, err)
	}
	if cluster := instance.HyperPodCluster; cluster != "" && !hyperPodClusterPattern.MatchString(cluster) {
		return fmt.Errorf("instance %s: HyperPod cluster id %q is not 12 lower-case letters and digits", instance.ID, cluster)
	}
	instance.Account = recorded(instance.Account)
	instance.Type = cmp.Or(instance.Type, "m5.large")
	instance.Interfaces = max(instance.Interfaces, 1)

	c.mu.Lock()
	defer c.mu.Unlock()
	if old, exists := c.instances[instance.ID]; exists && (old.Zone != instance.Zone || old.Account != instance.Account) {
		return fmt.Errorf("instance %s is in %s and cannot move to %s (from account %s to %s)",
			instance.ID, old.Zone, instance.Zone, owner(old.Account), owner(instance.Account))
	}
	if err := c.checkOutpost(instance.Outpost, instance.Zone); err != nil {
		return fmt.Errorf("instance %s: %w", instance.ID, err)
	}
	if err := c.disks.addInstance(instance.ID); err != nil {
		return err
	}
	c.instances[instance.ID] = instance
	delete(c.terminated, instance.ID)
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
		a := v.attachmentTo(id)
		*a = Attachment{Instance: id, Device: a.Device, Card: a.Card, State: stateDetaching, Forced: true, AssociatedResource: a.AssociatedResource}
		c.change(v)
	}
	if c.config.ListTerminated {
		c.terminated[id] = c.instances[id]
	}
	delete(c.instances, id)
	delete(c.stateHistory, id)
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

// shows reports whether EC2 has the instance in an account's region. A HyperPod node's is SageMaker's own.
func (c *Cloud) shows(instance Instance, in region) bool {
	return instance.HyperPodCluster == "" && c.regionOf(instance.Account, instance.Zone) == in
}

func (c *Cloud) attachedTo(instanceID string) []*Volume {
	var volumes []*Volume
	for _, v := range c.volumes {
		if v.attachmentTo(instanceID) != nil {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// bootVolumeID is the id of the volume at the nth of bootDevices.
func (i Instance) bootVolumeID(n int) string {
	return fmt.Sprintf("vol-b%08x%s", n, i.ID[len(i.ID)-8:])
}

// bootDevices are the names of the root volume and the launch volumes.
func (i Instance) bootDevices() []string {
	devices := []string{rootDevice}
	for n := range i.LaunchVolumes {
		devices = append(devices, fmt.Sprintf("/dev/sd%c", 'b'+n))
	}
	return devices
}
