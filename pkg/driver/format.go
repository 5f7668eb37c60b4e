package driver

import "github.com/container-storage-interface/spec/lib/go/csi"

// usage is the parameters that take effect when a volume is used. They travel in its volume context.
type usage struct{}

func (u *usage) parameters() []parameter { return nil }

// check refuses what the capabilities rule out. They have been checked themselves.
func (u *usage) check([]*csi.VolumeCapability) error { return nil }

func (u *usage) context() map[string]string { return nil }
