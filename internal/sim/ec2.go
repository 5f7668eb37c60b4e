package sim

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/xml"
	"net/http"
	"regexp"
	"time"

	"k8s.io/klog/v2"
)

const (
	xmlNamespace    = "http://ec2.amazonaws.com/doc/2016-11-15/"
	maxRequestBytes = 1 << 20
	codeThrottled   = "RequestLimitExceeded"
)

// credentialScope finds the key, region and service in a SigV4 header. That lets one address serve them all.
var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d{8}/([^/]+)/(ec2|sts|ebs|sagemaker)/aws4_request`)

// reply is a value that encoding/xml writes as the body of an action's response.
type reply any

// action carries out one request, with the cloud locked.
type action func(*request) (reply, *apiError)

func (c *Cloud) actions() map[string]action {
	return map[string]action{
		"AttachVolume":                 c.attachVolume,
		"CopySnapshot":                 c.copySnapshot,
		"CopyVolumes":                  c.copyVolumes,
		"CreateSnapshot":               c.createSnapshot,
		"CreateSnapshots":              c.createSnapshots,
		"CreateTags":                   c.createTags,
		"CreateVolume":                 c.createVolume,
		"DeleteSnapshot":               c.deleteSnapshot,
		"DeleteTags":                   c.deleteTags,
		"DeleteVolume":                 c.deleteVolume,
		"DescribeAvailabilityZones":    c.describeZones,
		"DescribeInstanceTypes":        c.describeInstanceTypes,
		"DescribeInstances":            c.describeInstances,
		"DescribeSnapshotAttribute":    c.describeSnapshotAttribute,
		"DescribeSnapshots":            c.describeSnapshots,
		"DescribeVolumeStatus":         c.describeVolumeStatus,
		"DescribeVolumes":              c.describeVolumes,
		"DescribeVolumesModifications": c.describeModifications,
		"DetachVolume":                 c.detachVolume,
		"EnableFastSnapshotRestores":   c.enableFastRestores,
		"LockSnapshot":                 c.lockSnapshot,
		"ModifySnapshotAttribute":      c.modifySnapshotAttribute,
		"ModifyVolume":                 c.modifyVolume,
	}
}

// serveQuery speaks the query protocols of EC2 and STS. SageMaker has the same path.
func (c *Cloud) serveQuery(w http.ResponseWriter, hr *http.Request) {
	if hr.Header.Get("X-Amz-Target") != "" {
		c.serveSageMaker(w, hr)
		return
	}
	hr.Body = http.MaxBytesReader(w, hr.Body, maxRequestBytes)
	if err := hr.ParseForm(); err != nil {
		new(request).writeError(w, apiErrorf("MalformedQueryString", "%v", err))
		return
	}
	r := &request{action: hr.Form.Get("Action"), form: hr.Form}
	if scope := credentialScope.FindStringSubmatch(hr.Header.Get("Authorization")); scope != nil {
		r.key, r.service = c.key(scope[1]), scope[3]
		r.region = region{account: owner(r.key.account), name: scope[2]}
	}
	act, namespace := c.actions()[r.action], xmlNamespace
	if r.service == serviceSTS {
		act, namespace = c.stsActions()[r.action], stsNamespace
	}
	switch {
	case len(c.zonesIn(r.region)) == 0 || r.service == serviceEBS || r.service == serviceSageMaker:
		r.writeError(w, apiErrorf("AuthFailure", "The request is not signed for a simulated region (got %q).", r.region.name))
		return
	case act == nil:
		r.writeError(w, apiErrorf("InvalidAction", "The action %s is not valid for this web service.", r.action))
		return
	}

	oneWay := c.config.Timing.Mutation / 2
	if r.isRead() {
		oneWay = c.config.Timing.Read / 2
	}
	r.fault = c.faultFor(r)
	time.Sleep(oneWay + time.Duration(r.fault.Delay)) // A request that has been sent cannot be cancelled.
	body, apiErr := c.execute(r, act)
	pause(hr.Context(), oneWay)

	if apiErr = r.conclude(apiErr); apiErr != nil {
		r.writeError(w, apiErr)
		return
	}
	writeXML(w, http.StatusOK, xml.Name{Space: namespace, Local: r.action + "Response"}, body)
}

func (c *Cloud) execute(r *request, act action) (body reply, apiErr *apiError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch authErr := r.authenticate(); {
	case c.closed:
		apiErr = apiErrorf("Unavailable", "The simulator is stopping.")
	case c.downRegions[r.region.name]:
		apiErr = regionUnavailable(r.region.name)
	case authErr != nil:
		apiErr = authErr
	case r.fault.Kind == Refuse:
		apiErr = r.fault.apiError()
	case r.service == serviceSTS: // EC2's buckets and policy do not apply to it.
	case c.throttlesAnyway(r) || !c.admit(r):
		apiErr = apiErrorf(codeThrottled, "Request limit exceeded.")
	case r.isRead():
		apiErr = cmp.Or(c.authorize(r), r.dryRun())
	default:
		apiErr = c.authorize(r)
	}
	if apiErr == nil {
		body, apiErr = act(r)
	}
	if apiErr != nil && apiErr.Code == codeThrottled {
		calls := c.calls[r.action]
		calls.Throttled++
		c.calls[r.action] = calls
	}
	return body, apiErr
}

// conclude logs a request that has been carried out, and returns the error to send, if any. To lose
// a reply with no code, it drops the connection.
func (r *request) conclude(apiErr *apiError) *apiError {
	if r.fault.Kind == LoseReply {
		if r.fault.Code == "" {
			panic(http.ErrAbortHandler)
		}
		apiErr = r.fault.apiError()
	}
	if apiErr != nil {
		klog.V(2).InfoS("Returned an error", "action", r.action, "region", r.region, "code", apiErr.Code, "message", apiErr.Message)
		return apiErr
	}
	klog.V(4).InfoS("Served", "action", r.action, "region", r.region)
	return nil
}

func pause(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func writeXML(w http.ResponseWriter, status int, root xml.Name, body reply) {
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	w.WriteHeader(status)
	_, _ = w.Write([]byte(xml.Header)) // It fails only if the caller has disconnected.
	_ = xml.NewEncoder(w).EncodeElement(body, xml.StartElement{Name: root})
}
