package doctor

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zonal-csi/zonal/internal/cause"
)

func isCopyFailure(message string) bool { return strings.Contains(message, cause.CopyIncomplete) }

// checkCopies finds the snapshots that are complete, but not ready because a copy fails.
func (s *state) checkCopies() (findings []Finding) {
	for _, snapshot := range slices.Concat(s.snapshots.items, s.groupSnapshots.items) {
		ready, _, _ := unstructured.NestedBool(snapshot.Object, "status", "readyToUse")
		failure, _, _ := unstructured.NestedString(snapshot.Object, "status", "error", "message")
		if !ready && snapshot.GetDeletionTimestamp() == nil && isCopyFailure(failure) {
			findings = append(findings, explainCopy(about(strings.ToLower(snapshot.GetKind()), snapshot), "The snapshot is complete, but is not ready because its copy has failed", failure))
		}
	}
	return findings
}

// explainCopy has advice of its own: that of explain is about a volume, and about the controller's own role and region.
func explainCopy(object Object, failed, message string) Finding {
	advice := "Do as the message says. If the destination is down, wait for it."
	switch {
	case hasReason(message, cause.KMSKeyUnusable):
		advice = "Check that the snapshot's KMS key and the copy's are enabled, that the copy's is in the destination's region, and that the destination's role may use both."
	case hasReason(message, cause.PermissionDenied):
		advice = "Allow " + cmp.Or(iamAction.FindString(message), "the action") + ". The default IAM policy allows no copies: add deploy/iam/snapshot-copies-policy.json " +
			"to the controller's role and, for another account, to that backend's."
	case hasReason(message, cause.BadCredentials):
		advice = "Give the destination's backend a role or keys that AWS accepts, and check that its region is enabled for the account."
	case hasReason(message, cause.NoBackend):
		advice = "Add the destination to the controller's backends file."
	}
	return Finding{
		Severity: Warning, Code: CopyFailing, Object: object, Problem: failed + ".", Evidence: withoutWrapping(message),
		Advice: advice + " The copy is retried, so do not take the snapshot again. The error stays until a copy is complete: `kubectl zonal snapshots` shows its progress.",
	}
}
