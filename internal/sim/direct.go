package sim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

// The EBS direct APIs speak REST and JSON, and have error codes and an IAM prefix of their own.
const (
	serviceEBS = "ebs"

	listSnapshotBlocks = "ListSnapshotBlocks"
	listChangedBlocks  = "ListChangedBlocks"
)

func isDirect(action string) bool { return action == listSnapshotBlocks || action == listChangedBlocks }

// iamName is an action as a policy names it.
func iamName(action string) string {
	switch {
	case isDirect(action):
		return "ebs:" + action
	case isSageMaker(action):
		return "sagemaker:" + action
	}
	return "ec2:" + action
}

// serveDirect serves one of the two listings.
func (c *Cloud) serveDirect(action string) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		r := &request{action: action, service: serviceEBS, form: hr.URL.Query()}
		r.form.Set("SnapshotId", hr.PathValue("id"))
		if scope := credentialScope.FindStringSubmatch(hr.Header.Get("Authorization")); scope != nil && scope[3] == serviceEBS {
			r.key = c.key(scope[1])
			r.region = region{account: owner(r.key.account), name: scope[2]}
		}
		if len(c.zonesIn(r.region)) == 0 {
			writeDirectError(w, apiErrorf("AuthFailure", "The request is not signed for EBS in a simulated region (got %q).", r.region.name))
			return
		}

		r.fault = c.faultFor(r)
		pause(hr.Context(), c.config.Timing.Read+time.Duration(r.fault.Delay))
		var scan *blockScan
		body, apiErr := c.execute(r, func(r *request) (_ reply, apiErr *apiError) {
			scan, apiErr = c.planScan(r)
			return nil, apiErr
		})
		if apiErr == nil {
			body, apiErr = scan.page() // Snapshots never change, so the cloud need not stay locked.
		}
		if apiErr = r.conclude(apiErr); apiErr != nil {
			writeDirectError(w, apiErr)
			return
		}
		writeDirect(w, http.StatusOK, body)
	}
}

// writeDirectError takes a code as NAME or NAME:REASON, and translates those of the checks shared with EC2.
func writeDirectError(w http.ResponseWriter, apiErr *apiError) {
	code, reason, _ := strings.Cut(cmp.Or(map[string]string{
		"AuthFailure":                 "UnrecognizedClientException",
		"RequestExpired":              "ExpiredTokenException",
		"UnauthorizedOperation":       "AccessDeniedException",
		"InvalidSnapshot.NotFound":    "ResourceNotFoundException:SNAPSHOT_NOT_FOUND",
		"InvalidSnapshotID.Malformed": "ValidationException:INVALID_SNAPSHOT_ID",
		"Unavailable":                 "InternalServerException",
		codeThrottled:                 "ThrottlingException",
	}[apiErr.Code], apiErr.Code), ":")
	status := http.StatusBadRequest
	switch code {
	case "UnrecognizedClientException", "ExpiredTokenException", "AccessDeniedException":
		status = http.StatusForbidden
	case "ResourceNotFoundException":
		status = http.StatusNotFound
	case "InternalServerException":
		status = http.StatusInternalServerError
	}
	w.Header().Set("X-Amzn-Errortype", code)
	writeDirect(w, status, struct {
		Message string
		Reason  string `json:",omitempty"`
	}{apiErr.Message, reason})
}

func writeDirect(w http.ResponseWriter, status int, body reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has disconnected.
}
