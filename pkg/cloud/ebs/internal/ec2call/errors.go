package ec2call

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Error is a failed call.
type Error struct {
	Action string
	// Code is EC2's own, or empty if EC2 did not answer.
	Code    string
	Message string
	meaning

	// Transient is set if the same request may succeed in a moment.
	Transient bool
	Throttled bool
	// Uncertain is set if the call may have taken effect.
	Uncertain bool
	// NoSuchHost is set if DNS says that the endpoint does not exist.
	NoSuchHost bool
	// STSDown is set if there are no credentials because their source did not answer.
	STSDown bool
	unsent  bool
}

// meaning is what an error code means to the driver's callers.
type meaning struct {
	// Kind is one of package cloud's errors, or nil for a code that we do not know.
	Kind   error
	reason cause.Reason
	Advice string
}

// NewError returns the error that a code stands for.
func NewError(action, code, message string) *Error {
	return &Error{Action: action, Code: code, Message: message, meaning: meaningOf(action, code)}
}

// Unavailable returns an error with no code, which the driver's caller should retry.
func Unavailable(action, message string) *Error {
	return &Error{Action: action, Message: message, meaning: meaning{Kind: cloud.ErrUnavailable, Advice: adviceRetry}}
}

func (e *Error) Error() string {
	text := serviceOf(e.Action) + " " + e.Action + ": "
	if e.Code != "" {
		text += e.Code + ": "
	}
	text += strings.TrimSuffix(e.Message, ".")
	if e.Advice != "" {
		text += "; " + e.Advice
	}
	return text
}

// Unwrap gives a kind that the sidecars retry, as long as the call may have taken effect.
func (e *Error) Unwrap() error {
	if e.Uncertain {
		return cloud.ErrUnavailable
	}
	return e.Kind
}

// Reason implements cause.Reasoner.
func (e *Error) Reason() cause.Reason { return e.reason }

// IsKind looks at the last attempt alone, unlike errors.Is. It is false for a nil error.
func (e *Error) IsKind(kind error) bool { return e != nil && errors.Is(e.Kind, kind) }

// HasCode is false for a nil error.
func (e *Error) HasCode(codes ...string) bool { return e != nil && slices.Contains(codes, e.Code) }

func (e *Error) isExpiredPage() bool { return e.HasCode("InvalidPaginationToken", "InvalidNextToken") }

// Classify turns an error of the SDK into an Error.
func Classify(action string, err error) *Error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		if failed, isCall := errors.AsType[*smithy.OperationError](err); isCall {
			err = failed.Err
		}
		dial, isNetwork := errors.AsType[*net.OpError](err)
		e := Unavailable(action, WithoutSecrets(err))
		e.Advice = "retry, and if this lasts check the controller's route to the " + serviceOf(action) + " endpoint"
		e.Transient, e.Uncertain = true, !isDirect(action) && (!isNetwork || dial.Op != "dial")
		lookup, isDNS := errors.AsType[*net.DNSError](err)
		e.NoSuchHost = isDNS && lookup.IsNotFound
		return e
	}

	e := NewError(action, answer.ErrorCode(), answer.ErrorMessage())
	if isDirect(action) {
		e.explainDirect(err)
	} else if isSageMaker(action) {
		e.explainSageMaker()
	}
	response, hasResponse := errors.AsType[*smithyhttp.ResponseError](err)
	_, throttled := retry.DefaultThrottleErrorCodes[e.Code]
	_, timedOut := retry.DefaultRetryableErrorCodes[e.Code]
	switch {
	case throttled:
		e.Kind, e.Advice, e.Transient, e.Throttled = cloud.ErrUnavailable, adviceThrottled, true, true
	case e.HasCode("SignatureDoesNotMatch"):
		e.Message = "the signature is wrong" // AWS's own text quotes the request, with its session token.
	case e.isExpiredPage(): // A retry starts from the first page.
		e.Kind, e.Advice, e.Transient = cloud.ErrUnavailable, adviceRetry, true
	case timedOut, e.HasCode("InternalError", "InternalFailure", "ServerInternal", "Unavailable", "ServiceUnavailable"),
		e.Kind == nil && hasResponse && response.HTTPStatusCode() >= http.StatusInternalServerError:
		e.Kind, e.Advice, e.Transient, e.Uncertain = cloud.ErrUnavailable, adviceRetry, true, !isDirect(action)
	}
	return e
}

// credentialsReason tells a role that STS does not let us assume from credentials that are missing or wrong.
func credentialsReason(err error) cause.Reason {
	if Classify("AssumeRole", err).reason == cause.PermissionDenied {
		return cause.PermissionDenied
	}
	return cause.BadCredentials
}

// WithoutSecrets returns an error's text. The SDK quotes all the output of a credential_process that it
// cannot parse, and STS quotes a badly signed request, so those are replaced.
func WithoutSecrets(err error) string {
	if _, fromProcess := errors.AsType[*processcreds.ProviderError](err); fromProcess {
		return "the credential_process failed, or printed more than its JSON; run it by hand to see why"
	}
	if answer, answered := errors.AsType[smithy.APIError](err); answered && answer.ErrorCode() == "SignatureDoesNotMatch" {
		return "SignatureDoesNotMatch: the signature is wrong"
	}
	return err.Error()
}
