package ec2call

import (
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/ebs/types"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

// CodePageTokenExpired is the code that an Error has for that reason of the EBS direct APIs.
const CodePageTokenExpired = "ValidationException (" + string(types.ValidationExceptionReasonInvalidPageToken) + ")"

// isDirect is true for the EBS direct APIs, a service with its own endpoint, quotas and IAM prefix.
func isDirect(action string) bool {
	return action == "ListSnapshotBlocks" || action == "ListChangedBlocks"
}

func serviceOf(action string) string {
	switch {
	case isDirect(action):
		return "EBS"
	case isSageMaker(action):
		return "SageMaker"
	}
	return "EC2"
}

// explainDirect refines an error of the EBS direct APIs, which have few codes and add a reason.
func (e *Error) explainDirect(err error) {
	switch e.Code {
	case "AccessDeniedException":
		e.Advice = "allow ebs:" + e.Action + " on the snapshot in the controller's IAM policy, as changed-blocks-policy.json does"
		if denied, ok := errors.AsType[*types.AccessDeniedException](err); ok && denied.Reason == types.AccessDeniedExceptionReasonDependencyAccessDenied {
			e.Advice = "allow the controller's role to use the snapshot's KMS key"
		}
	case "ResourceNotFoundException":
		e.Kind, e.Advice = cloud.ErrNotFound, "check that the snapshot still exists, and is neither public nor archived"
	case "ServiceQuotaExceededException":
		e.Kind, e.Advice = cloud.ErrLimit, "retry later, or raise the quota in Service Quotas"
	case "ValidationException":
		e.Kind, e.Advice = cloud.ErrInvalid, "take a full backup if EBS cannot list this snapshot's blocks"
		invalid, ok := errors.AsType[*types.ValidationException](err)
		if !ok || invalid.Reason == "" {
			return
		}
		e.Code += " (" + string(invalid.Reason) + ")"
		switch invalid.Reason {
		case types.ValidationExceptionReasonUnrelatedSnapshots:
			e.Advice = "compare snapshots of one volume, or take a full backup"
		case types.ValidationExceptionReasonInvalidCustomerKey:
			e.Kind, e.Advice = cloud.ErrPrecondition, "check that the snapshot's KMS key is enabled, and that the controller's role may use it"
		case types.ValidationExceptionReasonInvalidPageToken:
			e.Kind, e.Advice = cloud.ErrUnavailable, "resume from the last offset received"
		default:
		}
	default:
		e.explainSignature()
	}
}

// explainSignature knows the codes that AWS's JSON protocols have for bad credentials.
func (e *Error) explainSignature() {
	switch e.Code {
	case "InvalidSignatureException":
		e.Message = "the signature is wrong or too old" // AWS's own text quotes the request, with its session token.
		fallthrough
	case "UnrecognizedClientException", "ExpiredTokenException":
		e.meaning = meaningOf(e.Action, "AuthFailure")
	}
}
