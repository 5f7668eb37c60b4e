package plugin

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"github.com/zonal-csi/zonal/internal/testutil"
)

func TestTheUserSeesTheServersWarningsButNotClientGosLog(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Warning", `299 - "it is deprecated"`)
		fmt.Fprint(w, `{"kind": "PodList", "apiVersion": "v1"}`)
	}))
	defer server.Close()
	stderr, original := testutil.Must(os.Create(filepath.Join(t.TempDir(), "stderr"))), os.Stderr
	os.Stderr = stderr
	defer func() { os.Stderr = original }()

	env := &Env{Flags: genericclioptions.NewConfigFlags(false)}
	env.ErrOut, env.Flags.APIServer, env.Flags.KubeConfig = stderr, &server.URL, new(os.DevNull)
	testutil.Must(testutil.Must(env.Connect()).Kube.CoreV1().Pods("db").List(t.Context(), metav1.ListOptions{}))
	utilruntime.HandleErrorWithLogger(klog.FromContext(t.Context()), errors.New("closed"), "Copying stderr failed")
	if got := string(testutil.Must(os.ReadFile(stderr.Name()))); got != "Warning: it is deprecated\n" {
		t.Errorf("stderr has %q", got)
	}
}
