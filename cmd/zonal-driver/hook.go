package main

import (
	"context"
	"errors"
)

// runPreStopHook is the pre-stop-hook mode.
func runPreStopHook(context.Context, *options) error { return errors.ErrUnsupported }

// liftStartupTaint runs beside the node service, until it is done or ctx ends.
func liftStartupTaint(context.Context, *options) {}
