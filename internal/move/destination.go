package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/topology"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// otherAccountsKey is the annotation by which a StorageClass takes volumes from other accounts. Every namespace can
// name every class, so the mere existence of one for another account is no permission to send data there.
const otherAccountsKey = "zonal-csi.github.io/allow-moves-from-other-accounts"

// Destination is the backend of a move that leaves the volume's region or account.
type Destination struct {
	inventory.Location
	// Backend is its name in the backends file, if it has one.
	Backend string `json:"backend,omitempty"`
	// OtherAccount is its account's number, if that is not the old volume's.
	OtherAccount string `json:"otherAccount,omitempty"`
	// Topology has the new volume's keys other than its zone.
	Topology map[string]string `json:"topology,omitempty"`
	// KMSKey is that of the copies and of the new volume.
	KMSKey string `json:"kmsKey,omitempty"`
	// SourceDown is set if the old volume could not be read. It is not asked for again, since each try takes a timeout.
	SourceDown bool `json:"sourceDown,omitempty"`
}

func (d *Destination) String() string {
	return cloud.Location{Region: d.Region, Account: d.OtherAccount}.String()
}

func (d *Destination) equals(other *Destination) bool {
	if d == nil || other == nil {
		return d == other
	}
	return d.Location == other.Location && d.KMSKey == other.KMSKey && maps.Equal(d.Topology, other.Topology)
}

// checkDestination fails unless the volume can and may go to a zone. It returns nil if that is in the volume's backend.
func (v *mover) checkDestination(ctx context.Context, old *corev1.PersistentVolume, volume inventory.Volume, report inventory.Report, zone string) (*Destination, error) {
	r := v.record
	class, err := v.checkClass(ctx, old)
	if err != nil {
		return nil, err
	}
	var to *Destination
	pinned := ParameterOf(class, "backend")
	if region := cloud.RegionOf(zone); region != "" && region != cloud.RegionOf(r.From) || r.Class != "" && pinned != "" && pinned != volume.Backend {
		to, err = v.findDestination(ctx, old, class, zone)
		if near := zonesBeside(r.From, report); err != nil && pinned == "" && len(near) > 0 { // The zone may only be mistyped.
			err = fmt.Errorf("%w. The volume's own region has %s", err, strings.Join(near, ", "))
		}
	} else {
		err = checkZone(r.From, zone, report)
	}
	if err != nil {
		return nil, err
	}
	has := topologyOf(old)
	if to != nil {
		if has, to.SourceDown = maps.Clone(to.Topology), volume.Type == ""; to.OtherAccount != "" {
			has[topology.Account] = to.OtherAccount
		}
		if err := cmp.Or(v.checkAccount(class, to), v.chooseKey(class, volume, to)); err != nil {
			return nil, err
		}
	}
	return to, v.checkAllowed(ctx, class, zone, has)
}

// findDestination asks the controller, which alone knows the backends and their selectors.
func (v *mover) findDestination(ctx context.Context, old *corev1.PersistentVolume, class *storagev1.StorageClass, zone string) (*Destination, error) {
	pinned, keys := ParameterOf(class, "backend"), topologyOf(old)
	_, hadAccount := keys[topology.Account]
	maps.DeleteFunc(keys, func(key, _ string) bool {
		return !slices.Contains([]string{topology.OS, topology.Arch, topology.BetaOS, topology.BetaArch}, key) && (key != topology.Account || pinned != "")
	})
	term, _, err := v.allowedTerm(ctx, class, zone, keys)
	if err != nil {
		return nil, err
	}
	if err := v.checkRegion(ctx, class, term, zone); err != nil {
		return nil, err
	}
	for _, e := range term.MatchLabelExpressions { // The old volume's values for these are those of another backend's nodes.
		if !slices.Contains(topology.Known(), e.Key) && len(e.Values) > 0 {
			keys[e.Key] = e.Values[0]
		}
	}
	report, err := v.Inventory(ctx, inventory.Request{Destination: &inventory.DestinationRequest{Volume: v.handle, Zone: zone, Backend: pinned, Topology: keys}})
	found := report.Destination
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, permanent("the controller's release cannot move a volume to another region or account: upgrade it")
	case found.Refused:
		return nil, permanent("PVC %s cannot move to %s: %s. For another backend, name a StorageClass that has the parameter backend", v.name, zone, found.Error)
	case found.Error != "":
		return nil, errors.New("cannot read the backend of " + zone + ": " + found.Error)
	case found.OtherAccount == "" && found.Region == cloud.RegionOf(v.record.From):
		return nil, nil
	}
	reported, err := v.topologyKeys(ctx)
	if account := cmp.Or(found.OtherAccount, topologyOf(old)[topology.Account]); account != "" && (hadAccount || slices.Contains(reported, topology.Account)) {
		keys[topology.Account] = account
	}
	return &Destination{Location: found.Location, Backend: found.Backend, OtherAccount: found.OtherAccount, Topology: keys}, err
}

// checkRegion keeps a VolumeMove to the regions in which its author could have a PVC provisioned. The controller's
// credentials work in any, and with ignoreNodes, or with no pod, nothing else would stop it.
func (v *mover) checkRegion(ctx context.Context, class *storagev1.StorageClass, allowed corev1.TopologySelectorTerm, zone string) error {
	named := slices.ContainsFunc(allowed.MatchLabelExpressions, func(e corev1.TopologySelectorLabelRequirement) bool { return isZoneKey(e.Key) || isRegionKey(e.Key) })
	if !v.move.Unattended || named || ParameterOf(class, "backend") != "" {
		return nil
	}
	region := cloud.RegionOf(zone)
	nodes, err := v.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil || slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return cloud.RegionOf(node.Labels[topology.Zone]) == region }) {
		return err
	}
	return permanent("PVC %s cannot move to %s, since the cluster has no node in %s: add one, or name a StorageClass whose allowedTopologies have the zone", v.name, zone, region)
}

func (v *mover) checkAccount(class *storagev1.StorageClass, to *Destination) error {
	switch {
	case to.OtherAccount == "" || class != nil && normalKey(class.Annotations[otherAccountsKey]) == "true":
		return nil
	case !v.move.Unattended:
		v.move.warn("the data of PVC %s goes to another account, %s", v.name, to.OtherAccount)
		return nil
	}
	return permanent("PVC %s would go to another account, %s: that needs a StorageClass to which an administrator has given the annotation %s=true",
		v.name, to.OtherAccount, otherAccountsKey)
}

// chooseKey never leaves the choice to EC2, which would take the destination's default key. EC2 does not tell whether
// the old key is a customer managed one.
func (v *mover) chooseKey(class *storagev1.StorageClass, old inventory.Volume, to *Destination) error {
	if !old.Encrypted && !to.SourceDown && v.record.Class == "" {
		return nil
	}
	const advice = "name a StorageClass whose kmsKeyId is a key there, or alias/aws/ebs for the AWS managed key"
	to.KMSKey = ParameterOf(class, "kmskeyid")
	arn := strings.Split(to.KMSKey, ":")
	isOldKey := strings.HasSuffix(old.KMSKeyID, "/"+to.KMSKey) && !strings.HasPrefix(to.KMSKey, "mrk-")
	switch {
	case to.KMSKey == "" && old.Encrypted:
		return permanent("PVC %s is encrypted with %s, and needs a key in %s: "+advice, v.name, old.KMSKeyID, to)
	case isOldKey || len(arn) > 3 && arn[3] != to.Region:
		return permanent("the key %s of StorageClass %s is not in %s: "+advice, to.KMSKey, class.Name, to)
	case old.Encrypted && to.KMSKey != old.KMSKeyID:
		v.move.warn("PVC %s gets the key %s in %s, in place of %s", v.name, to.KMSKey, to, old.KMSKeyID)
	}
	return nil
}

// hasKey is true for any alias, since EC2 shows only the key that it stands for.
func (d *Destination) hasKey(created inventory.Volume) bool {
	return d.KMSKey == "" || created.Encrypted && (strings.Contains(d.KMSKey, "alias/") || strings.HasSuffix(created.KMSKeyID, d.KMSKey))
}

// relabel corrects the labels that the new PersistentVolume has inherited. The scheduler obeys the region's.
func (d *Destination) relabel(labels map[string]string) {
	for key := range labels {
		if isRegionKey(key) {
			labels[key] = d.Region
		} else if key == topology.Account && d.OtherAccount != "" {
			labels[key] = d.OtherAccount
		}
	}
}

func (r *Record) isSourceDown() bool { return r.Elsewhere != nil && r.Elsewhere.SourceDown }

// describeOld gives EC2's view of an old volume, unless its region is known to be down.
func (m *Move) describeOld(ctx context.Context, old *corev1.PersistentVolume) (inventory.Volume, inventory.Report, error) {
	if !slices.ContainsFunc(m.Records(), func(r *Record) bool { return r.isSourceDown() && r.From == ZoneOf(old) }) {
		return m.engine.describe(ctx, old)
	}
	return inventory.Volume{}, inventory.Report{Volumes: []inventory.Volume{{}}}, fmt.Errorf("cannot read the volume of PersistentVolume %s in %s", old.Name, ZoneOf(old))
}
