package ebs

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/zonal-csi/zonal/internal/cause"
	"github.com/zonal-csi/zonal/pkg/cloud"
	"github.com/zonal-csi/zonal/pkg/cloud/ebs/internal/batch"
)

// interrupted explains a wait that ended early, where state says what was going on. Its kind is always one
// that the sidecars retry, since the change continues in EC2.
func interrupted(err error, state string, args ...any) error {
	if errors.Is(err, batch.ErrTimeout) {
		return cause.Errorf(cloud.ErrPending, state+cause.TimedOut+"; retry to continue", args...)
	}
	return cause.Errorf(cloud.ErrUnavailable, state+", and cannot be checked: %v", append(args, err)...)
}

// lookupError explains a read that failed before anything was changed.
func lookupError(err error, subject string) error {
	return fmt.Errorf("cannot look up %s: %w", subject, err)
}

// keyName names a volume's key in a message.
func keyName(key string) string {
	return "KMS key " + cmp.Or(key, "(the account's default for EBS)")
}
