package ec2call

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/zonal-csi/zonal/internal/cause"
)

func TestOnlyARequestThatMayHaveArrivedIsUncertain(t *testing.T) {
	answer := func(code string) error { return &smithy.GenericAPIError{Code: code} }
	for err, want := range map[error]bool{
		&net.OpError{Op: "dial", Err: errors.New("refused")}: false,
		&net.OpError{Op: "read", Err: errors.New("reset")}:   true,
		io.ErrUnexpectedEOF:                  true,
		answer("InternalError"):              true,
		answer("RequestLimitExceeded"):       false,
		answer("InsufficientVolumeCapacity"): false,
	} {
		if got := Classify("CreateVolume", err).Uncertain; got != want {
			t.Errorf("%v: uncertain is %t", err, got)
		}
	}
}

func TestSignatureErrorDoesNotQuoteTheRequest(t *testing.T) {
	err := Classify("CreateVolume", &smithy.GenericAPIError{Code: "SignatureDoesNotMatch", Message: "x-amz-security-token:dummy-token"})
	if strings.Contains(err.Error(), "dummy-token") {
		t.Fatal(err)
	}
}

func TestOutputOfACredentialProcessIsNotQuoted(t *testing.T) {
	noisy := processcreds.NewProvider(`echo 'hello {"Version": 1, "SecretAccessKey": "dummy-secret"}'`)
	c := New("", nil, nil, SageMaker{}, nil)
	c.Use(Access{Credentials: aws.NewCredentialsCache(noisy)})
	_, err := c.CreateVolume.CallOnce(t.Context(), nil)
	if text := err.Error(); !strings.Contains(text, "credential_process") || strings.Contains(text, "dummy-secret") {
		t.Fatal(text)
	}
}

func TestErrorsCarryTheirReason(t *testing.T) {
	for code, want := range map[string]cause.Reason{
		"UnauthorizedOperation": cause.PermissionDenied, "AuthFailure": cause.BadCredentials, "OptInRequired": "",
		"VolumeLimitExceeded": cause.QuotaExceeded, "AttachmentLimitExceeded": cause.AttachmentLimit,
		"InsufficientVolumeCapacity": cause.ZoneCapacity, "VolumeTypeNotAvailableInZone": cause.ZoneCapacity,
		"VolumeInUse": cause.AttachedElsewhere, "InvalidVolume.ZoneMismatch": cause.ZoneMismatch, "InvalidKMSKey.Id": cause.KMSKeyUnusable,
		"IncorrectModificationState": cause.ModificationInProgress, "VolumeModificationRateExceeded": cause.ModificationLimit, "InternalError": "",
	} {
		if got := cause.ReasonOf(fmt.Errorf("wrapped: %w", Classify("CreateVolume", &smithy.GenericAPIError{Code: code}))); got != want {
			t.Errorf("%s has the reason %q, want %q", code, got, want)
		}
	}
}
