//go:build moto

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// motoDepartures says why a check does not hold on moto 5.1.22. Each is run all the same, so that the list stays true.
func motoDepartures() map[string][]string {
	return map[string][]string{
		"it ignores client tokens":          {"token-repeat", "token-other-size", "token-deleted-volume", "token-other-tags"},
		"it accepts any attach":             {"attach-twice", "attach-device-in-use", "attach-other-zone", "attach-limit", "attach-terminated"},
		"it protects no root volume or AMI": {"attach-detach-root", "snapshot-in-use"},
		"it verifies no signature":          {"signature-wrong", "signature-old", "signature-missing"},
		"a volume has one attachment":       {"attach-multi"},
		"it ignores ExcludeDataVolumeIds":   {"attach-group-snapshot"},
		"it tags volumes that do not exist": {"tags-missing-volume"},
		"it ignores AvailabilityZoneId":     {"create-zone-id"},
		"it validates no volume": {
			"create-unknown-zone", "create-invalid", "create-gp3-low-iops", "create-maximum-iops", "snapshot-restore-smaller", "modify-shrink",
		},
		"gp3 has no default throughput":                 {"create-gp3-defaults"},
		"it has no rate limits or slow states":          {"snapshot-rate", "modify-in-progress"},
		"it ignores page tokens and filter escapes":     {"pages-bad-token", "filter-escapes"},
		"it accepts any key, role and policy":           {"iam-unknown-key", "iam-missing-role", "iam-request-tag", "iam-resource-tag", "iam-snapshot-copy"},
		"it does not resolve a KMS key":                 {"kms-key-arn", "kms-unusable-key", "kms-snapshot-copy-key", "share-managed-key"},
		"a copy has its source's volume and encryption": {"snapshot-copy", "kms-snapshot-copy"},
		"a snapshot has no completion time":             {"snapshot-completion-time"},
		"it copies no other account's snapshot":         {"share-copy"},
		"it answers the call with a 500": {
			"snapshot-lock", "snapshot-fast-restore", "status-missing-id", "status-ok", "kms-copy",
			"blocks-list", "blocks-unrelated", "blocks-bad-token", "blocks-missing", "iam-blocks-denied", "kms-blocks-denied", "copy-in-progress",
		},
		"it has no IMDSv2": {"imds-identity", "imds-zone-id", "imds-devices", "imds-no-outpost"},
	}
}

// retryLostConnections leaves out moto's 500s, which would only be repeated. A connection can be lost on a busy machine.
func retryLostConnections() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.Retryables = []retry.IsErrorRetryable{retry.NoRetryCanceledError{}, retry.RetryableConnectionError{}}
	})
}

func TestAssumptionsHoldOnMotoButForItsKnownDepartures(t *testing.T) {
	python := filepath.Join(os.Getenv("ZONAL_MOTO"), "bin", "python")
	if !sandbox.Inside() || !filepath.IsAbs(python) {
		t.Fatal("moto needs root, for namespaces of its own, and ZONAL_MOTO: run make test-contract-moto")
	}
	// The port is free, since the network namespace is our own.
	server := exec.CommandContext(t.Context(), python, "-m", "moto.server", "-H", "127.0.0.1", "-p", "5055")
	testutil.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	s := newSession(aws.Config{
		Region: region, BaseEndpoint: new("http://127.0.0.1:5055"), Retryer: retryLostConnections, Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}, settings{
		role: "arn:aws:iam::123456789012:role/contract", kmsKey: managedKey, readLagBound: 100 * time.Millisecond,
		copyRegion: copyRegion, copyRole: copyRole,
	})
	testutil.NoError(t, testutil.Poll(t.Context(), "moto", 100*time.Millisecond, 2*time.Minute, func() error { return s.locate(t.Context()) }))
	// What the departures leave, such as a volume taken from its instance, moto cannot delete. So they have a run of their own.
	departing := newSession(s.config, s.settings)
	testutil.NoError(t, departing.locate(t.Context()))
	departures := map[string]string{}
	for why, names := range motoDepartures() {
		for _, name := range names {
			departures[named(t, name).name] = why
		}
	}
	var results []result
	for _, c := range allChecks() { // One at a time, as moto takes no locks.
		why, departs := departures[c.name]
		run := s
		if departs {
			run = departing
		}
		r := run.runCheck(t.Context(), c)
		if departs == (r.verdict == held) {
			t.Errorf("%s: %s: %s (%.200v); moto's known departure: %q", r.name, r.verdict, r.reason, r.cause, why)
		}
		results = append(results, r)
	}
	t.Log(tally(results))

	testutil.NoError(t, s.cleanUp(t.Context(), func(error) {}))
	left, err := s.tagged(t.Context())
	testutil.NoError(t, err)
	for _, id := range left {
		if state := (&probe{session: s, ctx: t.Context()}).readInstance(id).State; state == nil || state.Name != types.InstanceStateNameTerminated {
			t.Errorf("the clean-up left %s", id)
		}
	}
}
