package driver

import "github.com/container-storage-interface/spec/lib/go/csi"

func snapshotCapabilities() []csi.ControllerServiceCapability_RPC_Type { return nil }
