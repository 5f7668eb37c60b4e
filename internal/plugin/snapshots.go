package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/recovery"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// AskCloud is the type of Cluster.Inventory.
type AskCloud func(context.Context, inventory.Request) (inventory.Report, error)

// A Snapshot is a volume's data at one time: an EBS snapshot and its copies.
type Snapshot struct {
	// ID is the original's, which may be gone, or in a backend that did not answer.
	ID        string        `json:"id"`
	Cluster   string        `json:"cluster,omitempty"`
	PVC       *recovery.PVC `json:"pvc,omitempty"`
	Volume    string        `json:"volume"`
	Time      time.Time     `json:"time"`
	SizeGiB   int32         `json:"sizeGiB"`
	Group     string        `json:"group,omitempty"`
	GroupSize int           `json:"groupSize,omitempty"`
	Final     bool          `json:"final,omitempty"`
	// Locations has at least one. The original comes first.
	Locations []Location `json:"locations"`
}

// A Location is the original or a copy.
type Location struct {
	Handle    string    `json:"handle"`
	Backend   string    `json:"backend"`
	IsCopy    bool      `json:"isCopy,omitempty"`
	Encrypted bool      `json:"encrypted"`
	Ready     bool      `json:"ready"`
	Archived  bool      `json:"archived,omitempty"`
	Percent   int32     `json:"percent"`
	Failure   string    `json:"failure,omitempty"`
	Expires   time.Time `json:"expires,omitzero"`
}

// State is Ready, Archived, Failed, or Pending with EC2's progress.
func (l Location) State() string {
	switch {
	case l.Ready:
		return "Ready"
	case l.Archived:
		return "Archived"
	case l.Failure != "":
		return "Failed"
	}
	return fmt.Sprintf("Pending:%d%%", l.Percent)
}

// Shown is the location that the commands name a snapshot by: the original, unless only a copy is listed or ready.
func (s *Snapshot) Shown() Location {
	return s.Locations[max(0, slices.IndexFunc(s.Locations, func(l Location) bool { return l.Ready }))]
}

// Where names each backend that has the snapshot, with its state there unless that is Ready.
func (s *Snapshot) Where() string {
	var places []string
	for _, l := range s.Locations {
		places = append(places, strings.TrimSuffix(l.Backend+"("+l.State()+")", "(Ready)"))
	}
	return strings.Join(places, ",")
}

// SnapshotsOf puts each copy with its original, and the newest first.
func SnapshotsOf(listed []inventory.RecoverySnapshot) []*Snapshot {
	snapshots, byID := []*Snapshot{}, map[string]*Snapshot{}
	for _, l := range slices.SortedFunc(slices.Values(listed), func(a, b inventory.RecoverySnapshot) int {
		if a.IsCopy == b.IsCopy {
			return cmp.Or(cmp.Compare(a.Backend, b.Backend), cmp.Compare(a.Handle, b.Handle))
		} else if a.IsCopy {
			return 1
		}
		return -1
	}) {
		s := byID[l.Original]
		if s == nil {
			s = &Snapshot{ID: l.Original, Cluster: l.Cluster, PVC: l.PVC, Volume: l.Volume, Time: l.Time, Group: l.Group, GroupSize: l.GroupSize, Final: l.Final}
			byID[s.ID], snapshots = s, append(snapshots, s)
		}
		s.SizeGiB = max(s.SizeGiB, l.SizeGiB)
		s.Locations = append(s.Locations, Location{
			Handle: l.Handle, Backend: l.Backend, IsCopy: l.IsCopy, Encrypted: l.Encrypted,
			Ready: l.Ready, Archived: l.Archived, Percent: l.Percent, Failure: l.Failure, Expires: l.Expires,
		})
	}
	slices.SortFunc(snapshots, func(a, b *Snapshot) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID)) })
	return snapshots
}

// Scope holds the flags that say whose snapshots to use, and where else to look for them.
type Scope struct {
	// Cluster is nil for any, and empty for the clusters that have no id.
	Cluster *string
	Regions []string
}

// AddFlags gives a command --cluster-id and --region.
func (s *Scope) AddFlags(flags *pflag.FlagSet, clusterUsage string) {
	flags.Func("cluster-id", clusterUsage, func(text string) error {
		s.Cluster = new(strings.TrimSuffix(strings.TrimSpace(text), "<none>"))
		return nil
	})
	flags.Func("region", "Also read these `regions`, with the controller's own credentials", func(text string) error {
		for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(text, ",", " "))) {
			region := cloud.RegionOf(word)
			if region == "" {
				return fmt.Errorf("%q is not a region, such as us-east-1", word)
			}
			s.Regions = append(s.Regions, region)
		}
		return nil
	})
}

// AskRecovery also searches each region that has a node: the controller serves those without being told of them.
func (c *Cluster) AskRecovery(ctx context.Context, ask AskCloud, request inventory.RecoveryRequest) (inventory.Report, error) {
	nodes, err := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		nodes = &corev1.NodeList{}
	} else if err != nil {
		return inventory.Report{}, fmt.Errorf("cannot list the nodes: %w", err)
	}
	report, err := ask(ctx, inventory.Request{Recovery: &request})
	if err != nil {
		return report, err
	}
	if report.Recovery == nil {
		return report, errors.New("the controller is of a release that cannot list snapshots by their tags: upgrade the driver")
	}
	given := len(request.Regions)
	for _, node := range nodes.Items {
		if region := RegionOfNode(&node); region != "" && !slices.Contains(request.Regions, region) &&
			!slices.ContainsFunc(report.Backends, func(b inventory.Backend) bool { return b.Region == region }) {
			request.Regions = append(slices.Clip(request.Regions), region)
		}
	}
	if len(request.Regions) == given {
		return report, nil
	}
	wider, err := ask(ctx, inventory.Request{Recovery: &request})
	if err != nil || wider.Recovery == nil {
		return report, cmp.Or(err, errors.New("the controllers are of different releases: try again once the rollout has ended"))
	}
	if request.Prune != nil { // The second answer lacks what the first has deleted.
		wider.Recovery.Snapshots = append(wider.Recovery.Snapshots, slices.DeleteFunc(report.Recovery.Snapshots, func(s inventory.RecoverySnapshot) bool {
			return slices.ContainsFunc(wider.Recovery.Snapshots, func(again inventory.RecoverySnapshot) bool { return again.Handle == s.Handle })
		})...)
	}
	return wider, nil
}

// RegionOfNode returns "" for a node that is in no Availability Zone.
func RegionOfNode(node *corev1.Node) string {
	return cloud.RegionOf(cmp.Or(node.Labels[topology.DriverZone], node.Labels[topology.Zone]))
}

// Timestamp is how the commands show a time.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
