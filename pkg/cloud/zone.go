package cloud

// Zone is an Availability Zone or Local Zone, as one account names it.
type Zone struct {
	Name   string
	ID     string
	Region string
	// Outpost, if set, narrows the zone to one Outpost in it.
	Outpost Outpost
}

// ZoneRef is what a request says of a zone. Every field that is set must hold.
type ZoneRef struct {
	Name    string
	ID      string
	Region  string
	Outpost Outpost
}

// Instance is an EC2 instance as its metadata describes it.
type Instance struct {
	ID     InstanceID
	Type   string
	Zone   string
	Region string
	// Outpost is zero for an instance that is not on one.
	Outpost Outpost
	// Interfaces counts the network interfaces.
	Interfaces int
	// BootVolumes counts the EBS volumes that the instance last started with, the root included.
	BootVolumes int
}
