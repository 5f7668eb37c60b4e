package sim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// SageMaker speaks JSON, with the action in a header. It attaches volumes to HyperPod nodes, whose
// instances are in an account of its own.
const (
	serviceSageMaker = "sagemaker"

	attachNodeVolume = "AttachClusterNodeVolume"
	detachNodeVolume = "DetachClusterNodeVolume"
)

var hyperPodClusterPattern = regexp.MustCompile(`^[a-z0-9]{12}$`)

// nodeVolumeJSON is both the request and the reply.
type nodeVolumeJSON struct {
	ClusterARN string  `json:"ClusterArn"`
	Node       string  `json:"NodeId"`
	Volume     string  `json:"VolumeId"`
	Device     string  `json:"DeviceName"`
	Status     string  `json:"Status"`
	AttachTime float64 `json:"AttachTime"`
}

func isSageMaker(action string) bool { return action == attachNodeVolume || action == detachNodeVolume }

func (c *Cloud) serveSageMaker(w http.ResponseWriter, hr *http.Request) {
	name, _ := strings.CutPrefix(hr.Header.Get("X-Amz-Target"), "SageMaker.")
	var in nodeVolumeJSON
	badBody := json.NewDecoder(http.MaxBytesReader(w, hr.Body, maxRequestBytes)).Decode(&in)
	r := &request{action: name, service: serviceSageMaker, form: url.Values{"ClusterArn": {in.ClusterARN}, "NodeId": {in.Node}, "VolumeId": {in.Volume}}}
	if scope := credentialScope.FindStringSubmatch(hr.Header.Get("Authorization")); scope != nil && scope[3] == serviceSageMaker {
		r.key = c.key(scope[1])
		r.region = region{account: owner(r.key.account), name: scope[2]}
	}
	switch {
	case len(c.zonesIn(r.region)) == 0:
		writeSageMakerError(w, apiErrorf("AuthFailure", "The request is not signed for SageMaker in a simulated region (got %q).", r.region.name))
		return
	case !isSageMaker(name) || hr.Header.Get("Content-Type") != "application/x-amz-json-1.1":
		writeSageMakerError(w, apiErrorf("UnknownOperationException", "The simulator does not serve %q in that content type.", name))
		return
	case badBody != nil:
		writeSageMakerError(w, apiErrorf("SerializationException", "%v", badBody))
		return
	}

	r.fault = c.faultFor(r)
	time.Sleep(c.config.Timing.Mutation/2 + time.Duration(r.fault.Delay)) // A request that has been sent cannot be cancelled.
	body, apiErr := c.execute(r, c.changeNodeVolume)
	pause(hr.Context(), c.config.Timing.Mutation/2)
	if apiErr = r.conclude(apiErr); apiErr != nil {
		writeSageMakerError(w, apiErr)
		return
	}
	writeSageMaker(w, http.StatusOK, body)
}

func (c *Cloud) changeNodeVolume(r *request) (reply, *apiError) {
	cluster, nodeID := r.form.Get("ClusterArn"), r.form.Get("NodeId")
	node, exists := c.instances[nodeID]
	if !exists || node.HyperPodCluster == "" || c.regionOf(node.Account, node.Zone) != r.region ||
		cluster != r.region.arn(serviceSageMaker, "cluster/"+node.HyperPodCluster) {
		return nil, apiErrorf("ResourceNotFound", "Node %s was not found in cluster %s.", nodeID, cluster)
	}
	v, apiErr := c.volumeIn(r.region, r.form.Get("VolumeId"))
	var a Attachment
	switch {
	case apiErr != nil:
	case r.action == detachNodeVolume:
		a, apiErr = c.detach(r, v, nodeID)
	default:
		if apiErr = mayAttach(v, node); apiErr == nil {
			a, apiErr = c.attach(r, v, node, Attachment{Device: c.freeDevice(node), AssociatedResource: cluster + "-" + nodeID})
		}
	}
	if apiErr != nil {
		return nil, apiErrorf("ValidationException", "HyperPod - Ec2ErrCode: %s : %s", apiErr.Code, apiErr.Message)
	}
	return nodeVolumeJSON{
		ClusterARN: cluster, Node: nodeID, Volume: v.ID, Device: a.Device, Status: a.State,
		AttachTime: float64(time.Time(c.timestamp(a.Since)).UnixMilli()) / 1000,
	}, nil
}

// freeDevice takes the first free name, so that successive attachments share one: the harder case for a client.
func (c *Cloud) freeDevice(node Instance) (device string) {
	taken := c.devicesOf(node)
	for n := range 4*26 - 2 {
		if device = fmt.Sprintf("/dev/xvd%c%c", 'a'+n/26, 'a'+n%26); !slices.Contains(taken, device) {
			break
		}
	}
	return device
}

// writeSageMakerError translates the codes of the checks shared with EC2.
func writeSageMakerError(w http.ResponseWriter, apiErr *apiError) {
	code, status := cmp.Or(map[string]string{
		"AuthFailure":           "UnrecognizedClientException",
		"RequestExpired":        "ExpiredTokenException",
		"UnauthorizedOperation": "AccessDeniedException",
		"Unavailable":           "ServiceUnavailable",
		codeThrottled:           "ThrottlingException",
	}[apiErr.Code], apiErr.Code), http.StatusBadRequest
	if code == "ServiceUnavailable" || code == "InternalFailure" {
		status = apiErr.httpStatus()
	}
	writeSageMaker(w, status, struct {
		Type    string `json:"__type"`
		Message string
	}{code, apiErr.Message})
}

func writeSageMaker(w http.ResponseWriter, status int, body reply) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.Header().Set("X-Amzn-Requestid", rand.Text())
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has disconnected.
}
