package driver

import (
	"cmp"
	"context"
	"errors"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/zonal-csi/zonal/pkg/cloud"
)

func (c *controller) ValidateVolumeCapabilities(ctx context.Context, request *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	capabilities := request.GetVolumeCapabilities()
	malformed := require("volume_id", request.GetVolumeId())
	if len(capabilities) == 0 {
		malformed = cmp.Or(malformed, missing("volume_capabilities"))
	}
	for _, capability := range capabilities {
		malformed = cmp.Or(malformed, checkComplete(capability))
	}
	handle, badHandle := cloud.ParseHandle(request.GetVolumeId())
	if err := cmp.Or(malformed, badHandle); err != nil {
		return nil, err
	}
	client, err := c.Backends.ForHandle(handle)
	if err != nil {
		return nil, err
	}
	volume, err := client.GetVolume(ctx, handle.ID)
	if err != nil {
		return nil, err
	}

	if objection := cmp.Or(checkCapabilities(capabilities), checkParametersFit(request, volume)); objection != nil {
		return &csi.ValidateVolumeCapabilitiesResponse{Message: objection.Error()}, nil //nolint:nilerr // The spec wants an answer.
	}
	return &csi.ValidateVolumeCapabilitiesResponse{Confirmed: &csi.ValidateVolumeCapabilitiesResponse_Confirmed{
		VolumeCapabilities: capabilities,
		VolumeContext:      request.GetVolumeContext(),
		Parameters:         request.GetParameters(),
	}}, nil
}

// checkParametersFit holds a volume to the parameters that are given, and to no defaults: a volume
// that is being registered was made by somebody else.
func checkParametersFit(request *csi.ValidateVolumeCapabilitiesRequest, volume cloud.Volume) error {
	if len(request.GetMutableParameters()) > 0 {
		return errors.New("mutable_parameters are not supported")
	}
	if _, err := parseVolume(request.GetVolumeId(), nil, request.GetVolumeContext()); err != nil {
		return err
	}
	class := volumeClass{volumeType: volume.Type}
	if err := class.apply(request.GetParameters()); err != nil {
		return err
	}
	if difference := class.difference(volume, sizeRange{most: cloud.LargestVolume}); difference != "" {
		return errors.New("the volume does not match the parameters: " + difference)
	}
	return nil
}
