package doctor

import (
	"regexp"
	"strings"

	"github.com/zonal-csi/zonal/internal/cause"
)

// An explanation is the finding for one reason that the driver gives for an error.
type explanation struct {
	reason      cause.Reason
	code        Code
	why, advice string
}

const (
	adviceFullNode = "Move a pod with volumes off the node, or add a node in its zone."
	adviceBackend  = "Set AWS_REGION on the controller and add that region or account to its backends file, or use a zone that it serves."
)

// explanations is in order of precedence, because a message with no reason can match several.
// DetachBusy and ExpansionBlocked are explained by checkAttachment and checkExpansion, which know the node and the pods.
func explanations() []explanation {
	return []explanation{
		{
			cause.KMSKeyUnusable, KMSKeyUnusable, "EC2 cannot use its KMS key",
			"Check that the key exists in the volume's region and is enabled, and allow the controller's role kms:CreateGrant, " +
				"kms:Decrypt, kms:DescribeKey, kms:GenerateDataKeyWithoutPlaintext and kms:ReEncrypt* on it. A restore or clone needs them on its source's key too.",
		},
		{
			cause.PermissionDenied, PermissionDenied, "AWS denies the controller a permission",
			"Allow ACTION in the IAM policy of the controller's role. If it is there, check the policy's conditions and the organization's policies.",
		},
		{
			cause.BadCredentials, BadCredentials, "the controller has no credentials that AWS accepts",
			"Give the controller a role or valid keys, and restart its pods.",
		},
		{
			cause.NoBackend, NoBackend, "no backend of the controller serves its zone", adviceBackend,
		},
		{
			cause.ModificationLimit, AllowanceSpent, "it has had the four modifications that EC2 allows in 24 hours",
			"Wait: Kubernetes retries by itself, and the volume stays usable. In future, expand in larger steps, and change size and class together.",
		},
		{
			cause.ModificationInProgress, Waiting, "EC2 is still optimizing its last modification",
			"Wait. That can take hours, and the volume stays usable.",
		},
		{cause.SnapshotPending, Waiting, "EC2 is still taking its snapshot", "Wait."},
		{
			cause.AttachmentLimit, NodeFull, "the instance has no free attachment slot",
			adviceFullNode + " The node reports more slots than it has, so set --reserved-volume-attachments on its plugin.",
		},
		{
			cause.AttachedElsewhere, AttachedElsewhere, "EC2 has it attached to another instance",
			"Unmount it on that instance, and detach it there.",
		},
		{
			cause.ZoneMismatch, ZoneConflict, "it is in a different Availability Zone than the node",
			"Recreate the PersistentVolume with a node affinity for the volume's zone.",
		},
		{
			cause.QuotaExceeded, QuotaSpent, "the account has reached its EBS quota",
			"Raise the quota in Service Quotas, or delete unused volumes: `kubectl zonal volumes --orphans` lists those with no PV, which may hold the only copy of their data.",
		},
		{
			cause.ZoneCapacity, ZoneRefused, "the Availability Zone has no capacity for its type",
			"Let the pod run in other zones, or use another volume type.",
		},
	}
}

// hasReason tells whether a message quotes an error of the driver that has the given reason.
func hasReason(message string, reason cause.Reason) bool {
	if stated := cause.ReasonIn(message); stated != "" {
		return stated == reason
	}
	return hasLegacyPhrase(message, reason)
}

var iamAction = regexp.MustCompile(`\b(ec2|sts|ebs|sagemaker):[A-Z]\w+`)

// explain turns an error of the driver into a finding. failed starts the sentence, as in "The volume cannot be created".
func explain(object Object, failed, message string) Finding {
	f := Finding{
		Severity: Fault, Code: OperationFailed, Object: object, Problem: failed + ".", Evidence: withoutWrapping(message),
		Advice: "Do as the message says. Kubernetes then retries by itself, within five minutes.",
	}
	for _, c := range explanations() {
		if !hasReason(message, c.reason) {
			continue
		}
		action := iamAction.FindString(message)
		if action == "" {
			action = "the action"
		}
		f.Code, f.Problem, f.Advice = c.code, failed+": "+c.why+".", strings.Replace(c.advice, "ACTION", action, 1)
		if c.code == Waiting {
			f.Severity = Note
		}
		break
	}
	return f
}

// withoutWrapping drops what the sidecar and gRPC put before the driver's message.
func withoutWrapping(message string) string {
	if _, own, found := strings.Cut(message, " desc = "); found {
		return own
	}
	return message
}
