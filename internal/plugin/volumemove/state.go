package volumemove

import (
	"fmt"
	"strings"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// Observed reports whether the status is for the current spec.
func Observed(m *v1alpha1.VolumeMove) bool {
	return m.Status.Phase != "" && m.Status.ObservedGeneration >= m.Generation
}

// Finished reports whether the move has ended for good.
func Finished(m *v1alpha1.VolumeMove) bool {
	return m.Status.Phase == v1alpha1.MoveSucceeded || m.Status.Phase == v1alpha1.MoveCancelled
}

// Failed reports whether the move has failed, and has not been edited since.
func Failed(m *v1alpha1.VolumeMove) bool { return m.Status.Phase == v1alpha1.MoveFailed && Observed(m) }

// Active reports whether the manager has more to do for the move.
func Active(m *v1alpha1.VolumeMove) bool { return !Finished(m) && !Failed(m) }

// Name spells a source as kubectl does.
func Name(source v1alpha1.MoveSource) string {
	if source.Kind == v1alpha1.MovePVC {
		return "pvc/" + source.Name
	}
	return strings.ToLower(string(source.Kind)) + "/" + source.Name
}

// Describe says what a spec moves, and where to.
func Describe(spec v1alpha1.VolumeMoveSpec) string {
	text := Name(spec.Source)
	if ordinals := spec.Source.Ordinals; len(ordinals) > 0 {
		noun := "replicas"
		if len(ordinals) == 1 {
			noun = "replica"
		}
		text = fmt.Sprintf("%s %s of %s", noun, strings.ReplaceAll(strings.Trim(fmt.Sprint(ordinals), "[]"), " ", ", "), text)
	}
	var targets []string
	if spec.Zone != "" {
		targets = append(targets, spec.Zone)
	}
	if spec.StorageClassName != "" {
		targets = append(targets, "StorageClass "+spec.StorageClassName)
	}
	text += " to " + strings.Join(targets, " and ")
	if spec.FromLatestSnapshot {
		text += ", from the latest snapshots if no new one can be taken"
	}
	return text
}

// CommandLine is the command that follows a move.
func CommandLine(m *v1alpha1.VolumeMove) string {
	return fmt.Sprintf("kubectl zonal move volumemove/%s -n %s", m.Name, m.Namespace)
}
