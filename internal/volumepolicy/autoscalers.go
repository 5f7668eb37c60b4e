package volumepolicy

import "strings"

// OtherAutoscaler returns the key of an annotation by which another autoscaler manages a PVC, or "" if there is none.
// Two that raise one request would use up EC2's modifications.
func OtherAutoscaler(annotations map[string]string) string {
	for _, key := range []string{
		"resize.topolvm.io/storage_limit", "resize.kubesphere.io/storage_limit",
		"pvc.autoscaling.gardener.cloud/is-enabled", "pvc-autoscaler.lorenzophys.io/enabled",
	} {
		switch strings.ToLower(strings.TrimSpace(annotations[key])) {
		case "", "false", "0", "0gi":
		default:
			return key
		}
	}
	// Kubernetes Volume Autoscaler takes every PVC that does not opt out, so any of its annotations is a sign of it.
	const prefix = "volume.autoscaler.kubernetes.io/"
	if strings.EqualFold(strings.TrimSpace(annotations[prefix+"ignore"]), "true") {
		return ""
	}
	var first string
	for key := range annotations {
		if strings.HasPrefix(key, prefix) && (first == "" || key < first) {
			first = key
		}
	}
	return first
}
