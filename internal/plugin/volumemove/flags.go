package volumemove

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/zonal-csi/zonal/internal/suggest"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

// keepPattern is the CRD's rule. Checking it here fails a dry run too, and names the flag.
var keepPattern = regexp.MustCompile(`^([0-9]{1,4}[dhms]){1,4}$`)

// Settings are the flags that set the fields of a spec, other than its source and zone.
type Settings struct {
	flags  *pflag.FlagSet
	values v1alpha1.VolumeMoveSpec
}

// AddSettings declares those flags.
func AddSettings(flags *pflag.FlagSet) *Settings {
	s := &Settings{flags: flags}
	v := &s.values
	flags.Func("to-class", "The `StorageClass` to move to, such as one that encrypts", func(text string) error {
		v.StorageClassName = strings.ToLower(strings.TrimSpace(text))
		return nil
	})
	flags.Func("fs-type", "The filesystem of a volume whose PersistentVolume names none: the `string` ext3, ext4 or xfs", func(text string) (err error) {
		if v.FSType = ""; compact(text) != "" {
			v.FSType, err = suggest.OneOf("filesystem", text, []string{"ext3", "ext4", "xfs"})
		}
		return err
	})
	flags.Func("keep-old-for", "Keep the old volumes for this `duration`, such as 12h (default 7d)", func(text string) error {
		if v.KeepOldVolumesFor = compact(text); v.KeepOldVolumesFor == "0" {
			v.KeepOldVolumesFor = "0s"
		}
		if !keepPattern.MatchString(v.KeepOldVolumesFor) {
			return errors.New("write whole days, hours, minutes or seconds, such as 7d or 1h30m")
		}
		return nil
	})
	flags.Func("progress-deadline", "Roll back a replica that makes no progress for this `duration` (default 10m)", func(text string) (err error) {
		v.ProgressDeadlineSeconds, err = parseSeconds(compact(text))
		return err
	})
	flags.BoolVar(&v.FromLatestSnapshot, "from-latest-snapshot", false, "For a zone that is down: if no new snapshot of a replica can be taken, restore its newest ones, and LOSE every write since")
	flags.BoolVar(&v.IgnoreNodes, "ignore-nodes", false, "Move a replica even if no node of the new zone can run its pod yet")
	return s
}

func compact(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// parseSeconds also takes a bare number, as the spec's field does.
func parseSeconds(text string) (int32, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second || d.Seconds() > math.MaxInt32 {
		return 0, errors.New("write a duration of at least 1s, such as 90s or 30m")
	}
	return int32(d.Seconds()), nil
}

// Apply sets the fields whose flags were given.
func (s *Settings) Apply(spec *v1alpha1.VolumeMoveSpec) {
	s.flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "to-class":
			spec.StorageClassName = s.values.StorageClassName
		case "fs-type":
			spec.FSType = s.values.FSType
		case "keep-old-for":
			spec.KeepOldVolumesFor = s.values.KeepOldVolumesFor
		case "progress-deadline":
			spec.ProgressDeadlineSeconds = s.values.ProgressDeadlineSeconds
		case "from-latest-snapshot":
			spec.FromLatestSnapshot = s.values.FromLatestSnapshot
		case "ignore-nodes":
			spec.IgnoreNodes = s.values.IgnoreNodes
		}
	})
}

// WithTimeout applies --timeout, which is off at zero.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, errors.New("--timeout has passed"))
}
