package cli

import (
	"flag"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

type logFormat string

const (
	textFormat logFormat = "text"
	jsonFormat logFormat = "json"
)

// AddLogFlags adds klog's flags for verbosity.
func AddLogFlags(flags *pflag.FlagSet) {
	all := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(all)
	for _, name := range []string{"v", "vmodule"} {
		flags.AddGoFlag(all.Lookup(name))
	}
	// If klog's own were off, it would write files, and exit where the root filesystem is read-only.
	flags.Bool("logtostderr", true, "has no effect: the log is always on standard error")
}

// Logging holds the log flags that Kubernetes' components have in common.
type Logging struct {
	format  logFormat
	flush   time.Duration
	ignored []*pflag.Flag
}

// AddFlags adds those flags, and klog's.
func (l *Logging) AddFlags(flags *pflag.FlagSet) {
	AddLogFlags(flags)
	Choice(flags, &l.format, "logging-format", "format of the log", textFormat, jsonFormat)
	flags.DurationVar(&l.flush, "log-flush-frequency", 5*time.Second, "longest time between flushes of the log")
	for _, format := range []logFormat{textFormat, jsonFormat} {
		// aws-ebs-csi-driver starts with these and does not apply them, so they must not stop us either.
		const usage = "has no effect: the log is one unbuffered stream, on standard error"
		split, buffer := "log-"+string(format)+"-split-stream", "log-"+string(format)+"-info-buffer-size"
		flags.Bool(split, false, usage)
		flags.String(buffer, "0", usage)
		l.ignored = append(l.ignored, flags.Lookup(split), flags.Lookup(buffer))
	}
}

// Start applies the flags to the process.
func (l *Logging) Start() error {
	if l.format == jsonFormat {
		klog.SetLogger(logr.New(newJSONSink(os.Stderr)))
	}
	klog.CopyStandardLogTo("ERROR") // net/http and OpenTelemetry report their errors there.
	if l.flush > 0 {
		klog.StartFlushDaemon(l.flush)
	}
	for _, f := range l.ignored {
		if f.Value.String() != f.DefValue {
			klog.InfoS("The flag has no effect: the log is one unbuffered stream, on standard error", "flag", "--"+f.Name)
		}
	}
	return nil
}

// Report logs the error that ends a command, where the plain line would break the format.
func (l *Logging) Report(err error) error {
	if err == nil || l.format != jsonFormat {
		return err
	}
	klog.ErrorSDepth(1, err, "Exiting")
	return errReported
}
