// Package usage defines what a node plugin reports of its filesystems to zonal-manager and kubectl-zonal. Kubelet's
// statistics would not do: they leave out a pod that has no running container, which is what a full disk leads to.
// The programs can be of different releases, so fields are only ever added.
package usage

const (
	// PortName is the name of the node plugin's container port that serves a Report at Path.
	PortName = "usage"
	// Path answers GET with a Report as JSON.
	Path = "/usage"
)

// Report is the usage at the time of the request.
type Report struct {
	// Filesystems has one entry for each PV that is mounted for a pod, unless it is a raw block volume or does not respond.
	Filesystems []Filesystem `json:"filesystems"`
	// Unresponsive names the PVs whose filesystem did not respond in time, which would otherwise look unmounted.
	Unresponsive []string `json:"unresponsive,omitempty"`
}

// Filesystem is the usage of one volume.
type Filesystem struct {
	PersistentVolume string `json:"persistentVolume"`
	Bytes            Counts `json:"bytes"`
	Inodes           Counts `json:"inodes"`
	// ReadOnly is set if no pod on this node can write to it.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Counts are bytes or inodes. What is reserved for root is in neither count, as in df.
type Counts struct {
	Used      int64 `json:"used"`
	Available int64 `json:"available"`
}

// Capacity is what a pod can fill.
func (c Counts) Capacity() int64 { return c.Used + c.Available }

// Percent is rounded up, as in df. It is 0 for a filesystem that counts no inodes.
func (c Counts) Percent() int {
	if c.Capacity() <= 0 {
		return 0
	}
	return int((c.Used*100 + c.Capacity() - 1) / c.Capacity())
}
