// Package kube makes the driver's calls to Kubernetes: it reads its own Node and a PVC's labels, removes
// the start-up taint, waits for volumes to be detached during a drain, and releases the sidecars' Leases. For the
// metadata labeler it holds a Lease, and watches and labels every Node.
//
// It uses client-go's REST client, pager, watch and backoff, with types that declare only the fields that
// it reads. The typed clientset would link every API group into the driver, and an informer would cache
// every VolumeAttachment of the cluster.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/internal/version"
)

const (
	coreAPI        = "/api/v1"
	storageAPI     = "/apis/storage.k8s.io/v1"
	requestTimeout = 10 * time.Second
)

// ErrAbsent means that this process does not run under Kubernetes.
var ErrAbsent = errors.New("not under Kubernetes")

// Client acts for one Node.
type Client struct {
	api      *rest.RESTClient
	nodeName string
}

// Connect reads kubeconfig or, if that is empty, the pod's service account. It sends nothing.
func Connect(kubeconfig, nodeName string) (*Client, error) {
	if nodeName == "" {
		return nil, cause.Errorf(ErrAbsent, "CSI_NODE_NAME is not set")
	}
	return connect(kubeconfig, nodeName)
}

// ConnectToCluster is Connect for a process that has no Node of its own.
func ConnectToCluster(kubeconfig string) (*Client, error) { return connect(kubeconfig, "") }

func connect(kubeconfig, nodeName string) (*Client, error) {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	// client-go logs each request's URL.
	if strings.Contains(config.Host, "@") {
		return nil, errors.New("--kubeconfig: the server's URL holds credentials: move them to the kubeconfig's user entry")
	}
	return newClient(config, nodeName)
}

func newClient(config *rest.Config, nodeName string) (*Client, error) {
	config.UserAgent = "zonal-driver/" + version.String()
	config.QPS = -1 // The default of 5 requests a second would slow CreateVolume, which may read a PVC.
	config.ContentType = "application/json"
	config.GroupVersion = &schema.GroupVersion{} // Otherwise errors name every resource as part of meta.k8s.io.
	config.NegotiatedSerializer = serializer.NewCodecFactory(newScheme()).WithoutConversion()
	var api *rest.RESTClient
	transport, err := rest.TransportFor(config)
	if err == nil {
		api, err = rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: loggingTransport{transport}})
	}
	if err != nil {
		return nil, fmt.Errorf("the settings for Kubernetes cannot be used: %w", err)
	}
	return &Client{api: api, nodeName: nodeName}, nil
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig: %w", err)
		}
		return config, nil
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, cause.Errorf(ErrAbsent, "there is neither --kubeconfig nor a pod's service account (%v)", err)
	}
	return config, nil
}

// call sends a request once, and decodes the response into a type that the scheme need not know.
// Every caller has retries of its own, which client-go's ten would multiply.
func call(ctx context.Context, request *rest.Request, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.MaxRetries(0).Do(withoutBodyLogs(ctx))
	if err := result.Error(); err != nil { // Unlike Raw's error, this has the API server's own message.
		return fmt.Errorf("request to Kubernetes for %s failed: %w", request.URL().Path, err)
	}
	body, _ := result.Raw()
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("cannot decode Kubernetes' response for %s: %w", request.URL().Path, err)
	}
	return nil
}
