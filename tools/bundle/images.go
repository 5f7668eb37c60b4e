package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

const operatorImage = "operator"

// driverImages finds the images of the driver and its sidecars in the manifests.
func driverImages(deploy string) (map[string]string, error) {
	var manifests []byte
	for _, file := range []string{"base/controller.yaml", "base/node.yaml", "components/snapshots/sidecar.yaml", "components/volume-modifier/sidecar.yaml"} {
		data, err := os.ReadFile(filepath.Clean(filepath.Join(deploy, "kubernetes", file)))
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, data...)
	}
	images := map[string]string{}
	for name, repository := range map[string]string{
		"driver": "zonal-driver", "provisioner": "csi-provisioner", "attacher": "csi-attacher", "resizer": "csi-resizer",
		"snapshotter": "csi-snapshotter", "registrar": "csi-node-driver-registrar", "liveness-probe": "livenessprobe",
		"volume-modifier": "volume-modifier-for-k8s",
	} {
		match := regexp.MustCompile(`image: (\S+/` + repository + `[:@]\S+)`).FindSubmatch(manifests)
		if match == nil {
			return nil, fmt.Errorf("the manifests name no image of %s", repository)
		}
		images[name] = string(match[1])
	}
	return images, nil
}

func (s *source) imageNames() []string { return slices.Sorted(maps.Keys(s.images)) }

func (s *source) setImages(overrides map[string]string) error {
	for name, image := range overrides {
		if s.images[name] == "" {
			return fmt.Errorf("--image %s is none of %v", name, s.imageNames())
		}
		s.images[name] = image
	}
	return nil
}
