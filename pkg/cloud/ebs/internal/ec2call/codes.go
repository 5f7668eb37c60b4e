package ec2call

import (
	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// The EC2 error codes that steer an operation.
const (
	CodeTokenMismatch    = "IdempotentParameterMismatch"
	CodeVolumeQuota      = "VolumeLimitExceeded"
	CodeIOPSQuota        = "MaxIOPSLimitExceeded"
	CodeVolumeInUse      = "VolumeInUse"
	CodeIncorrectState   = "IncorrectState"
	CodeInvalidState     = "InvalidState"
	CodeNotPermitted     = "OperationNotPermitted"
	CodeZoneMismatch     = "InvalidVolume.ZoneMismatch"
	CodeZoneMismatchByID = "InvalidVolumeID.ZoneMismatch"
	CodeInvalidValue     = "InvalidParameterValue"
	CodeNoAttachment     = "InvalidAttachment.NotFound"
	CodeVolumeNotFound   = "InvalidVolume.NotFound"
	CodeResourceLimit    = "ResourceLimitExceeded"
	CodeSnapshotLocked   = "SnapshotLocked"
)

// What an error tells its reader to do.
const (
	adviceRetry     = "retry"
	adviceThrottled = "retry, and if this lasts ask AWS to raise the account's EC2 request limits"
	AdviceKey       = "check that the KMS key is enabled, and that the controller's role has kms:CreateGrant, " +
		"kms:Decrypt, kms:DescribeKey, kms:GenerateDataKeyWithoutPlaintext and kms:ReEncrypt* on it"
	AdviceFullNode = "run the workload on another node, and if the node's reported limit is too high " +
		"set --reserved-volume-attachments or --volume-attach-limit on its plugin"
	adviceCredentials = "check the controller's credentials and clock, and that the region is enabled for the account"
)

func meaningOf(action, code string) meaning {
	switch code {
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		return meaning{cloud.ErrDenied, cause.PermissionDenied, "allow ec2:" + action + " in the controller's IAM policy"}
	case "Blocked", "PendingVerification", "AccountDisabled":
		return meaning{cloud.ErrDenied, "", "ask AWS Support why the account is restricted"}
	case "AuthFailure", "ExpiredToken", "InvalidClientTokenId", "RequestExpired", "SignatureDoesNotMatch",
		"IncompleteSignature", "MissingAuthenticationToken", "InvalidSecurity.RequestHasExpired":
		return meaning{cloud.ErrUnauthenticated, cause.BadCredentials, adviceCredentials}
	case "OptInRequired":
		return meaning{cloud.ErrUnauthenticated, "", adviceCredentials}
	case CodeVolumeNotFound, "InvalidVolumeID.Malformed", "InvalidSnapshot.NotFound", "InvalidSnapshotID.Malformed",
		"InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed":
		return meaning{cloud.ErrNotFound, "", "check the id and its region"}
	case CodeVolumeQuota, CodeIOPSQuota, "VolumeModificationSizeLimitExceeded":
		return meaning{cloud.ErrLimit, cause.QuotaExceeded, "delete unused volumes, or raise the EBS quota in Service Quotas"}
	case CodeResourceLimit:
		return meaning{cloud.ErrLimit, "", "retry later, or raise that quota in Service Quotas"}
	case "SnapshotLimitExceeded":
		return meaning{cloud.ErrLimit, "", "delete unused snapshots, or raise the EBS quota in Service Quotas"}
	case "SnapshotCreationPerVolumeRateExceeded", "ConcurrentSnapshotLimitExceeded", "PendingSnapshotLimitExceeded",
		"CopyVolumesLimitExceeded", "ConcurrentTagAccess":
		return meaning{cloud.ErrUnavailable, "", "retry once the earlier ones have finished"}
	case "AttachmentLimitExceeded":
		return meaning{cloud.ErrLimit, cause.AttachmentLimit, AdviceFullNode}
	case CodeInvalidValue, "InvalidParameter", "InvalidParameterCombination", "InvalidParameterDependency", "MissingParameter",
		"InvalidCharacter", "InvalidRequest", "ValidationError", "UnknownParameter", "Unsupported", "UnsupportedOperation",
		"UnknownVolumeType", "VolumeIOPSLimit", "TagLimitExceeded", "InvalidTagKey.Malformed":
		return meaning{cloud.ErrInvalid, "", "correct the request or its StorageClass"}
	case "TagPolicyViolation":
		return meaning{cloud.ErrInvalid, "", "make the tags of the class and of --extra-tags meet the organization's tag policy"}
	case CodeNotPermitted, "UnsupportedOperationException":
		return meaning{cloud.ErrPrecondition, "", "remove the cause that EC2 names"}
	}
	if known := meaningOfZone(action, code); known.Kind != nil {
		return known
	}
	return meaningOfState(code)
}

// meaningOfZone knows the codes that are about an Availability Zone. Only a create can go to another zone.
func meaningOfZone(action, code string) meaning {
	isCreate := action == "CreateVolume"
	switch code {
	case "InvalidZone.NotFound", "InvalidAvailabilityZone":
		return meaning{cloud.ErrUnknownZone, "", "check the zone's name, and that the account has opted in to it"}
	case "VolumeTypeNotAvailableInZone", "VolumeTypeNotAvailableInRegion":
		if isCreate {
			return meaning{cloud.ErrZoneRefused, cause.ZoneCapacity, "use another zone or volume type"}
		}
		return meaning{cloud.ErrInvalid, cause.ZoneCapacity, "use a volume type that the volume's zone offers"}
	case "InsufficientVolumeCapacity", "ZoneNotAvailable":
		if isCreate {
			return meaning{cloud.ErrZoneRefused, cause.ZoneCapacity, "use another zone or volume type, or retry later"}
		}
		return meaning{cloud.ErrUnavailable, cause.ZoneCapacity, "retry later"}
	}
	return meaning{}
}

// meaningOfState knows the codes that are about the state of a volume, its instance or its KMS key.
func meaningOfState(code string) meaning {
	switch code {
	case CodeVolumeInUse:
		return meaning{cloud.ErrPrecondition, cause.AttachedElsewhere, "stop the workload and let the volume detach first"}
	case CodeZoneMismatch, CodeZoneMismatchByID:
		return meaning{cloud.ErrPrecondition, cause.ZoneMismatch, "a volume attaches only in its own zone, so run the workload there"}
	case "EncryptedVolumesNotSupported":
		return meaning{cloud.ErrPrecondition, "", "use an instance type that supports EBS encryption"}
	case "CustomerKeyHasBeenRevoked", "InvalidKMSKey.Id", "InvalidKMSKey.InvalidState", "KMSKeyNotAccessibleFault":
		return meaning{cloud.ErrPrecondition, cause.KMSKeyUnusable, AdviceKey}
	case CodeIncorrectState, CodeInvalidState, "IncorrectInstanceState":
		return meaning{cloud.ErrUnavailable, "", "retry once that state has passed"}
	case "IncorrectModificationState":
		return meaning{cloud.ErrUnavailable, cause.ModificationInProgress, "retry once the previous modification has finished optimizing, which can take hours"}
	case "VolumeModificationRateExceeded":
		return meaning{cloud.ErrUnavailable, cause.ModificationLimit, "EC2 allows four modifications of a volume in 24 hours, so retry after this cool-down"}
	}
	return meaning{}
}
