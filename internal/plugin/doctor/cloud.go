package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/zonal-csi/zonal/internal/inventory"
	"github.com/zonal-csi/zonal/internal/move"
	"github.com/zonal-csi/zonal/internal/plugin"
)

// cloudTimeout keeps a controller that cannot reach EC2 from delaying the findings that come from Kubernetes.
const cloudTimeout = 45 * time.Second

// checkCloud finds what Kubernetes cannot know: changes made directly in EC2, and broken backends that no PVC has used yet.
// It keeps EC2's view for the checks that follow.
func (s *state) checkCloud(ctx context.Context, ask plugin.AskCloud, sub subject) (findings []Finding, skipped []string) {
	var request inventory.Request
	pvcs := filter(sub.pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		pv := s.volumeOf(pvc)
		return pv != nil && move.IsZonal(move.HandleOf(pv, s.driver)) && !move.IsTemporary(pv)
	})
	for _, pvc := range pvcs {
		request.Handles = append(request.Handles, move.HandleOf(s.volumeOf(pvc), s.driver))
	}
	if len(pvcs) == 0 && !sub.installation {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cloudTimeout)
	defer cancel()
	report, err := ask(ctx, request)
	if err != nil {
		return nil, []string{fmt.Sprintf("EC2's view (%v)", err)}
	}
	s.described, s.regions = map[string]inventory.Volume{}, map[string]string{}
	for _, backend := range report.Backends {
		s.regions[backend.Name] = backend.Region
		if backend.Error == "" || !sub.installation {
			continue
		}
		f := explain(Object{Kind: "backend", Name: backend.Name}, "The controller cannot read EC2 in "+backend.Region, backend.Error)
		if f.Code == OperationFailed {
			f.Code, f.Advice = BackendDown, "Check the backend's endpoint and credentials, and the controller's route to it."
		}
		findings = append(findings, f)
	}
	for i, pvc := range pvcs {
		volume := report.Volumes[i]
		s.described[pvc.Spec.VolumeName] = volume
		found := s.checkVolume(pvc, volume)
		findings = append(findings, found...)
		if volume.Health == inventory.Unknown && len(found) == 0 {
			skipped = append(skipped, fmt.Sprintf("the health of a volume (%s)", volume.Problem))
		}
	}
	slices.Sort(skipped) // Many volumes share one reason.
	return findings, slices.Compact(skipped)
}

func (s *state) checkVolume(pvc *corev1.PersistentVolumeClaim, volume inventory.Volume) (findings []Finding) {
	object := about("pvc", pvc)
	switch volume.Health {
	case inventory.Missing:
		return []Finding{{
			Severity: Fault, Code: VolumeMissing, Object: object, Problem: fmt.Sprintf("EC2 has no volume %s.", volume.Handle),
			Advice: "If it was deleted, restore a snapshot into a new PVC. Otherwise correct the PersistentVolume's volumeHandle.",
		}}
	case inventory.Unhealthy:
		findings = append(findings, impaired(object, volume))
	case inventory.Unknown:
		// If the zone is known, only the call for the status checks failed, and the driver works without that call.
		f := explain(object, "The controller cannot reach volume "+volume.Handle, volume.Problem)
		if volume.Zone == "" && slices.Contains([]Code{NoBackend, PermissionDenied, BadCredentials}, f.Code) {
			return []Finding{f}
		}
	case inventory.Healthy:
	}
	for _, attachment := range volume.Attachments {
		if !volume.MultiAttach && s.outsideCluster(pvc, attachment.Instance) {
			findings = append(findings, Finding{
				Severity: s.severityOfUnusable(pvc), Code: AttachedElsewhere, Object: object,
				Problem: fmt.Sprintf("Volume %s is attached to instance %s, which Kubernetes did not ask for.", volume.Handle, attachment.Instance),
				Advice:  "Unmount it on that instance, and detach it there.",
			})
		}
	}
	return findings
}

func impaired(object Object, volume inventory.Volume) Finding {
	f := Finding{
		Severity: Warning, Code: VolumeImpaired, Object: object, Evidence: volume.Problem,
		Problem: fmt.Sprintf("EC2 reports that volume %s is degraded.", volume.Handle),
		Advice:  "Wait if it was just restored. Otherwise see `aws ec2 describe-volume-status`.",
	}
	if move.IsImpaired(volume) {
		f.Severity, f.Problem = Fault, fmt.Sprintf("EC2 reports that volume %s is impaired.", volume.Handle)
		f.Advice = "See `aws ec2 describe-volume-status`, and be ready to restore a snapshot."
	}
	return f
}

// outsideCluster tells whether an instance is known not to be a node of the cluster. Nodes are never reported,
// because the volume may have been attached to a node after the VolumeAttachments were listed.
func (s *state) outsideCluster(pvc *corev1.PersistentVolumeClaim, instance string) bool {
	if !s.csiNodes.known || !s.attachments.known {
		return false
	}
	for _, node := range s.csiNodes.items {
		if registered := s.registration(node.Name); registered != nil && registered.NodeID == instance {
			return false
		}
	}
	for _, va := range s.attachmentsOf[pvc.Spec.VolumeName] {
		if s.registration(va.Spec.NodeName) == nil {
			return false // It may be that node's instance.
		}
	}
	return true
}
