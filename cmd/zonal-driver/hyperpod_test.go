package main

import (
	"strings"
	"testing"
)

func TestHyperPodNodeDoesNotUseIMDS(t *testing.T) {
	t.Setenv(metadataEndpointVariable, "http://127.0.0.1:1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	t.Setenv("CSI_NODE_NAME", "hyperpod-i-0123456789abcdef0")
	var opts options
	opts.metadataSources = []string{imdsSource}
	if _, err := newMetadata(t.Context(), &opts); err == nil || !strings.Contains(err.Error(), "use the source kubernetes") {
		t.Errorf("got %v", err)
	}
}
