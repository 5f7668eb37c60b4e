// Package slots knows how many EBS volumes each EC2 instance type can hold.
package slots

// Limit is an instance type's room for EBS volumes.
type Limit struct {
	// Volumes counts the root volume too. Instance store disks and the first network interface are
	// already taken off.
	Volumes int
	// Shared is set when each further network interface takes a volume's slot.
	Shared bool
	// Cards is the number of EBS cards that volumes can be spread over. It is at least 1.
	Cards int
}

// Cautious is the limit to assume for an unknown type: that of ordinary shared-limit Nitro types,
// which is below that of every family since.
func Cautious() Limit { return Limit{Volumes: 27, Shared: true, Cards: 1} }

// With returns how many volumes fit beside the given number of network interfaces.
func (l Limit) With(interfaces int) int {
	if l.Shared {
		return l.Volumes - max(interfaces-1, 0)
	}
	return l.Volumes
}
