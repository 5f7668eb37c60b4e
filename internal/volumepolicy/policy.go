// Package volumepolicy holds what zonal-manager and kubectl-zonal must agree on: which VolumePolicy a PVC has, what
// its fields mean, and what the manager records on the PVC.
package volumepolicy

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/zonal-csi/zonal/pkg/apis/v1alpha1"
	"github.com/zonal-csi/zonal/pkg/cloud"
)

// Choice is the value of the annotation on a PVC or a StorageClass. It is empty if there is no annotation.
type Choice string

const none Choice = "none"

// ChoiceOf reads an object's annotations. An empty value means none, as it does for a PVC's storageClassName.
func ChoiceOf(annotations map[string]string) Choice {
	value, isSet := annotations[v1alpha1.VolumePolicyAnnotation]
	if value = strings.ToLower(strings.TrimSpace(value)); isSet && value == "" {
		return none
	}
	return Choice(value)
}

// Name returns the name of a PVC's policy, or "" if it has none.
func Name(pvc, class Choice) string {
	if pvc == "" {
		pvc = class
	}
	if pvc == none {
		return ""
	}
	return string(pvc)
}

// AutoExpand is a policy's autoExpand, parsed. Threshold, InodeThreshold and Step are percentages.
type AutoExpand struct {
	Threshold, InodeThreshold, Step int
	MinStep, MaxSize                cloud.GiB
	RecommendOnly                   bool
}

// ParseAutoExpand takes a spec that the API server has validated and defaulted.
func ParseAutoExpand(spec *v1alpha1.AutoExpand) AutoExpand {
	parsed := AutoExpand{
		Threshold: percent(spec.Threshold), InodeThreshold: percent(spec.InodeThreshold), Step: percent(spec.Step),
		MaxSize: RoundDown(spec.MaxSize), RecommendOnly: spec.RecommendOnly,
	}
	if spec.MinStep != nil {
		parsed.MinStep = RoundUp(*spec.MinStep)
	}
	return parsed
}

func percent(value *intstr.IntOrString) int {
	number, _ := strconv.Atoi(strings.Trim(value.String(), "% ")) // The CRD admits nothing else.
	return number
}

const gib = 1 << 30

// RoundDown returns the whole GiB that fit in a size, up to the largest volume.
func RoundDown(size resource.Quantity) cloud.GiB { return cloud.GiB(bytesOf(size) / gib) }

// RoundUp returns the whole GiB that hold a size, up to the largest volume.
func RoundUp(size resource.Quantity) cloud.GiB { return cloud.GiB((bytesOf(size) + gib - 1) / gib) }

func bytesOf(size resource.Quantity) int64 {
	if largest := cloud.LargestVolume.Bytes(); size.CmpInt64(largest) > 0 {
		return largest
	}
	return max(size.Value(), 0)
}
