package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zonal-csi/zonal/internal/sim"
	"github.com/zonal-csi/zonal/internal/testutil"
)

const (
	region   = "us-west-2"
	testRole = "arn:aws:iam::" + sim.DefaultAccount + ":role/contract"
	// The destinations of copies.
	copyRegion = "us-east-1"
	copyRole   = "arn:aws:iam::444455556666:role/contract"
	// host is the instance whose metadata is read. No run made it.
	host = "i-00000000000000001"
)

// proxy sits in front of the simulator. It adds what the driver never asks for and the simulator lacks:
// launching and terminating, root volumes, AMIs, unlocking, signatures, session policies and KMS keys. It can also rewrite an exchange.
type proxy struct {
	*sim.Cloud
	api, metadata http.Handler

	// mu lets one request through at a time, since the simulator has one policy for all callers.
	mu                sync.Mutex
	rewrite           rewrite
	policy, everybody *sim.Policy
	// sessionPolicies are by access key id, and images has the RegisterImage request of each AMI.
	sessionPolicies map[string]string
	images          map[string]url.Values
	launched        map[string][]sim.Tag
	requests        []url.Values
	created         map[string]bool
}

// rewrite changes the exchanges of one action, or of all if it names none. A REST call's action is the end of its path.
type rewrite struct {
	action  string
	request func(url.Values)
	// from is a regular expression over the answer's body and error type.
	from, to string
	status   int
}

func newProxy(t *testing.T, config sim.Config) *proxy {
	t.Helper()
	everybody, err := sim.ParsePolicy([]byte(`{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}`))
	testutil.NoError(t, err)
	f := &proxy{everybody: everybody, policy: new(*everybody), launched: map[string][]sim.Tag{}, created: map[string]bool{}}
	f.sessionPolicies, f.images = map[string]string{}, map[string]url.Values{}
	config.Policy, config.Roles = f.policy, append(config.Roles, sim.Role{ARN: testRole}, sim.Role{ARN: copyRole})
	config.Instances = []sim.Instance{{ID: host, Zone: region + "a"}}
	f.Cloud, err = sim.New(config)
	testutil.NoError(t, err)
	t.Cleanup(func() { testutil.NoError(t, f.Close()) })
	f.api, f.metadata = f.Handler(), f.Metadata(host)
	f.RevokeKey(unknownKey)
	return f
}

var createdID = regexp.MustCompile(`<(?:volumeId|snapshotId)>([^<]+)`)

func (f *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, maps.Clone(form))
	action := form.Get("Action")
	rewriting := f.rewrite.action == "" || f.rewrite.action == action || strings.HasSuffix(r.URL.Path, "/"+f.rewrite.action)
	if rewriting && f.rewrite.request != nil {
		f.rewrite.request(form)
	}
	answer := httptest.NewRecorder()
	if service, code := badSignature(r, body); code != "" && !strings.HasPrefix(r.URL.Path, "/latest/") {
		writeError(answer, service, code, "The request was "+r.Header.Get("Authorization"))
	} else if err := f.serve(answer, r, form); err != nil {
		http.Error(w, err.Error(), http.StatusNotImplemented)
		return
	}
	text := answer.Body.String()
	f.recordSession(form, text)
	if strings.HasPrefix(action, "Create") || strings.HasPrefix(action, "Copy") {
		for _, match := range createdID.FindAllStringSubmatch(text, -1) {
			f.created[match[1]] = true
		}
	}
	maps.Copy(w.Header(), answer.Header())
	if rewriting && f.rewrite.from != "" {
		from := regexp.MustCompile(f.rewrite.from)
		text = from.ReplaceAllString(text, f.rewrite.to)
		if code := w.Header().Get("X-Amzn-Errortype"); code != "" {
			w.Header().Set("X-Amzn-Errortype", from.ReplaceAllString(code, f.rewrite.to))
		}
	}
	if rewriting && f.rewrite.status != 0 {
		answer.Code = f.rewrite.status
	}
	w.WriteHeader(answer.Code)
	_, _ = io.WriteString(w, text)
}

func (f *proxy) serve(w http.ResponseWriter, r *http.Request, form url.Values) (err error) {
	if strings.HasPrefix(r.URL.Path, "/latest/") {
		f.metadata.ServeHTTP(w, r)
		return nil
	}
	if f.serveImages(w, form) {
		return nil
	}
	sessionPolicy := f.sessionPolicies[keyOf(r)]
	switch action := form.Get("Action"); {
	case action == "DetachVolume" && strings.HasPrefix(form.Get("VolumeId"), "vol-b"): // The simulator's ids of root volumes.
		writeError(w, "ec2", "IncorrectState", fmt.Sprintf("Unable to detach root volume '%s' from instance '%s'", form.Get("VolumeId"), form.Get("InstanceId")))
		return nil
	case strings.HasSuffix(r.URL.Path, "/blocks") && strings.Contains(sessionPolicy, `"Deny", "Action": "kms:*"`):
		writeError(w, "ebs", "AccessDeniedException", "DEPENDENCY_ACCESS_DENIED")
		return nil
	case action == "RunInstances":
		id := fmt.Sprintf("i-%017x", 0x100+len(f.launched))
		f.launched[id] = []sim.Tag{{Key: form.Get("TagSpecification.1.Tag.1.Key"), Value: form.Get("TagSpecification.1.Tag.1.Value")}}
		_, _ = fmt.Fprintf(w, "<R><instancesSet><item><instanceId>%s</instanceId></item></instancesSet></R>", id)
		return f.PutInstance(sim.Instance{ID: id, Zone: form.Get("Placement.AvailabilityZone"), Type: form.Get("InstanceType")})
	case action == "TerminateInstances":
		_, err = f.Terminate(form.Get("InstanceId.1"))
		return err
	case action == "DescribeInstances" && strings.HasPrefix(form.Get("Filter.1.Name"), "tag:"):
		f.listInstances(w)
		return nil
	case action == "UnlockSnapshot": // A lock that ends at once.
		form.Set("Action", "LockSnapshot")
		form.Set("LockMode", "governance")
		form.Set("ExpirationDate", time.Now().Add(time.Second).Format(time.RFC3339Nano))
		if i := slices.IndexFunc(f.Snapshots(), func(s sim.Snapshot) bool { return s.ID == form.Get("SnapshotId") }); i >= 0 {
			if lock := f.Snapshots()[i].Lock; lock != nil && time.Until(lock.Expires) < time.Minute {
				return nil
			}
		}
	case form.Get("KmsKeyId") == missingKey && form.Get("Encrypted") == "true":
		err = f.Inject(sim.Fault{Action: action, Kind: sim.Fail, Times: 1})
	}
	*f.policy = *f.everybody
	if sessionPolicy != "" {
		parsed, err := sim.ParsePolicy([]byte(sessionPolicy))
		if err != nil {
			return err
		}
		*f.policy = *parsed
	}
	r.Body = io.NopCloser(strings.NewReader(form.Encode()))
	f.api.ServeHTTP(w, r)
	return err
}

// serveImages reports whether it answered. It lists every AMI, whatever the filter.
func (f *proxy) serveImages(w http.ResponseWriter, form url.Values) bool {
	switch form.Get("Action") {
	case "RegisterImage":
		id := fmt.Sprintf("ami-%017x", len(f.requests))
		f.images[id] = form
		_, _ = fmt.Fprintf(w, "<R><imageId>%s</imageId></R>", id)
	case "DeregisterImage":
		delete(f.images, form.Get("ImageId"))
	case "DescribeImages":
		var items strings.Builder
		for id, made := range f.images {
			fmt.Fprintf(&items, "<item><imageId>%s</imageId><tagSet><item><key>%s</key><value>%s</value></item></tagSet></item>",
				id, made.Get("TagSpecification.1.Tag.1.Key"), made.Get("TagSpecification.1.Tag.1.Value"))
		}
		_, _ = fmt.Fprintf(w, "<R><imagesSet>%s</imagesSet></R>", &items)
	case "DeleteSnapshot":
		for id, made := range f.images {
			if made.Get("BlockDeviceMapping.1.Ebs.SnapshotId") == form.Get("SnapshotId") {
				writeError(w, "ec2", "InvalidSnapshot.InUse", "The snapshot is currently in use by "+id)
				return true
			}
		}
		return false
	default:
		return false
	}
	return true
}

// listInstances gives every instance with its tags, whatever the filter.
func (f *proxy) listInstances(w io.Writer) {
	var items strings.Builder
	for _, instance := range f.Instances() {
		fmt.Fprintf(&items, "<item><instanceId>%s</instanceId><tagSet>", instance.ID)
		for _, tag := range f.launched[instance.ID] {
			fmt.Fprintf(&items, "<item><key>%s</key><value>%s</value></item>", tag.Key, tag.Value)
		}
		items.WriteString("</tagSet></item>")
	}
	_, _ = fmt.Fprintf(w, "<R><reservationSet><item><instancesSet>%s</instancesSet></item></reservationSet></R>", &items)
}

// left counts what exists, except for the host.
func (f *proxy) left() int {
	return len(f.Volumes()) + len(f.Snapshots()) + len(f.images) + len(f.Instances()) - 1
}
