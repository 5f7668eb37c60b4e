package cli

import (
	"flag"
	"testing"

	"k8s.io/klog/v2"
)

func TestTheLogStaysOnStandardError(t *testing.T) {
	flags, own := NewFlagSet(""), flag.NewFlagSet("", flag.ContinueOnError)
	AddLogFlags(flags)
	err := Parse(flags, []string{"--logtostderr=false"})
	klog.InitFlags(own)
	if got := own.Lookup("logtostderr").Value.String(); err != nil || got != "true" {
		t.Errorf("klog's logtostderr is %s (%v)", got, err)
	}
}
