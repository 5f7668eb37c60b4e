package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

func TestJSONLogHasTheKeysOfKubernetesComponents(t *testing.T) {
	var out bytes.Buffer
	defer klog.CaptureState().Restore()
	klog.SetLogger(logr.New(newJSONSink(&out)))

	klog.InfoS("two\nlines", "took", time.Second, "count", 3, "none", (*url.URL)(nil))
	klog.ErrorS(errors.New("why"), "failed")
	klog.Warningf("old %s", "style")
	klog.V(9).InfoS("too verbose")

	want := []map[string]any{
		{"msg": "two\nlines", "v": 0.0, "took": "1s", "count": 3.0, "none": "<nil>"},
		{"msg": "failed", "err": "why"},
		{"msg": "old style", "v": 0.0},
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != len(want) {
		t.Fatalf("got %s", &out)
	}
	for i, line := range lines {
		var got map[string]any
		if err := json.Unmarshal([]byte(line), &got); err != nil {
			t.Fatal(err)
		}
		caller, _ := got["caller"].(string)
		ts, _ := got["ts"].(float64)
		delete(got, "caller")
		delete(got, "ts")
		if !maps.Equal(got, want[i]) || !strings.HasPrefix(caller, "cli/json_test.go:") || ts < 1e12 {
			t.Errorf("got %s, want %v", line, want[i])
		}
	}
}
