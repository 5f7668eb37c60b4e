package operator

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zonal-csi/zonal/internal/version"
	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
)

const (
	driverImageVariable = "RELATED_IMAGE_DRIVER"

	// Kubernetes and AWS both build the sidecars, under the same names and with different tags.
	upstreamSidecars = "registry.k8s.io/sig-storage/"
	awsSidecars      = "public.ecr.aws/csi-components/"
	awsTagMark       = "-eksbuild."
)

// findDriverImage follows the operator's own image, so that one change of tag upgrades both.
func findDriverImage(ctx context.Context, cluster client.Reader, getenv func(string) string) (string, error) {
	if image := getenv(driverImageVariable); image != "" {
		return image, nil
	}
	var pod corev1.Pod
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: getenv("POD_NAMESPACE"), Name: getenv("POD_NAME")}, &pod); err != nil {
		return "", fmt.Errorf("set %s, since the pod that POD_NAME and POD_NAMESPACE name cannot be read: %w", driverImageVariable, err)
	}
	for _, container := range pod.Spec.Containers {
		if image := driverImageFor(container.Image); image != "" {
			return image, nil
		}
	}
	return "", fmt.Errorf("set %s, since no image of this pod is named %s", driverImageVariable, operatorName)
}

// driverImageFor returns "" for an image that is not the operator's.
func driverImageFor(operatorImage string) string {
	operatorImage, _, _ = strings.Cut(operatorImage, "@") // The digest does not apply to the driver's image.
	own := parseImage(operatorImage)
	folder, name := path.Split(own.Repository)
	if !strings.Contains(name, operatorName) {
		return ""
	}
	return folder + strings.Replace(name, operatorName, "zonal-driver", 1) + ":" + cmp.Or(own.Tag, version.String())
}

func parseImage(name string) v1alpha1.Image {
	name, sum, _ := strings.Cut(name, "@")
	folder, last := path.Split(name)
	last, tag, _ := strings.Cut(last, ":")
	return v1alpha1.Image{Repository: folder + last, Tag: cmp.Or(sum, tag)}
}

func (r *renderer) imageOf(container *corev1.Container, images v1alpha1.Images) string {
	type source struct {
		given    string
		override v1alpha1.Image
	}
	related := func(name string) string { return r.getenv("RELATED_IMAGE_" + name) }
	from := map[string]source{
		pluginName:              {r.driverImage, images.Driver},
		managerName:             {r.driverImage, images.Driver},
		labelerName:             {r.driverImage, images.Driver},
		"csi-provisioner":       {related("PROVISIONER"), images.Provisioner},
		"csi-attacher":          {related("ATTACHER"), images.Attacher},
		"csi-resizer":           {related("RESIZER"), images.Resizer},
		"csi-snapshotter":       {related("SNAPSHOTTER"), images.Snapshotter},
		"volumemodifier":        {related("VOLUME_MODIFIER"), images.VolumeModifier},
		"node-driver-registrar": {related("REGISTRAR"), images.Registrar},
		"liveness-probe":        {related("LIVENESS_PROBE"), images.LivenessProbe},
	}[container.Name]

	image := parseImage(cmp.Or(from.given, container.Image))
	if name, upstream := strings.CutPrefix(image.Repository, upstreamSidecars); upstream && strings.Contains(from.override.Tag, awsTagMark) {
		image.Repository = awsSidecars + name
	}
	if images.Mirror != "" {
		if registry, rest, found := strings.Cut(image.Repository, "/"); found && (registry == "localhost" || strings.ContainsAny(registry, ".:")) {
			image.Repository = rest
		}
		image.Repository = path.Join(images.Mirror, image.Repository)
	}
	repository := cmp.Or(from.override.Repository, image.Repository)
	switch tag := cmp.Or(from.override.Tag, image.Tag); {
	case tag == "":
		return repository
	case strings.Contains(tag, ":"):
		return repository + "@" + tag
	default:
		return repository + ":" + tag
	}
}

// checkImages rejects a tag that its public repository cannot have, before a rollout stops a working pod.
func checkImages(pod *corev1.PodSpec) error {
	for _, container := range pod.Containers {
		image := parseImage(container.Image)
		upstreamLacks := strings.HasPrefix(image.Repository, upstreamSidecars) && strings.Contains(image.Tag, "-eks")
		awsLacks := strings.HasPrefix(image.Repository, awsSidecars) && !strings.Contains(image.Tag, awsTagMark) && !strings.Contains(image.Tag, ":")
		if upstreamLacks || awsLacks {
			return fmt.Errorf("the image of %s would be %s, which does not exist: all of AWS's builds, and no others, have tags with -eks. "+
				"In spec.images, set a repository and a tag that belong together", container.Name, container.Image)
		}
	}
	return nil
}
